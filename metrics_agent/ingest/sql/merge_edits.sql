-- Copies of an edit in a resumed or forked session are all kept. `tool_calls` says whose it is.
DELETE FROM edits WHERE source = $source AND (session_id, tool_call_id) IN (SELECT session_id, tool_call_id FROM staged);

INSERT INTO edits BY NAME
SELECT $runtime AS runtime, $source AS source, * REPLACE ({keyed_columns})
FROM (SELECT DISTINCT ON (session_id, tool_call_id, file, added, removed) * FROM staged ORDER BY edited_at)
