-- The family's tool calls by tool. hermes-telemetry's count only where state.db has none, as in `session_facts`.
WITH used AS (
    FROM tool_calls SEMI JOIN families USING (runtime, session_id)
    WHERE called_at <= $now
    QUALIFY source <> 'hermes_telemetry' OR NOT bool_or(source = 'hermes_state') OVER (PARTITION BY session_id)
)
SELECT tool, count(*) AS calls, count(*) FILTER (outcome = 'failed') AS failed, count(*) FILTER (outcome = 'refused') AS refused
FROM used
GROUP BY tool
ORDER BY calls DESC, tool
