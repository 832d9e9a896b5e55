-- An older copy of hermes-telemetry's database may show a run as still going that has ended here, or in another export.
DELETE FROM incoming
WHERE source = 'hermes_telemetry' AND ended_at IS NULL
  AND session_id IN (
      SELECT session_id FROM (FROM sessions UNION ALL BY NAME FROM incoming) WHERE source = 'hermes_telemetry' AND ended_at IS NOT NULL
  )
