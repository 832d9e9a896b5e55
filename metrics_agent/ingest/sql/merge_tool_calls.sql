-- A tool call is stored when it is made, and again when its result comes.
CREATE OR REPLACE TEMP TABLE known AS
SELECT * EXCLUDE (runtime, source) FROM tool_calls WHERE source = $source AND tool_call_id IN (SELECT tool_call_id FROM staged);

DELETE FROM tool_calls WHERE source = $source AND tool_call_id IN (SELECT tool_call_id FROM known);

INSERT INTO tool_calls BY NAME
WITH standing AS (
    -- A call that is read again, perhaps by a better parser, replaces the stored one.
    FROM known
    ANTI JOIN staged
        ON staged.tool_call_id = known.tool_call_id AND staged.session_id = known.session_id AND staged.called_at = known.called_at
        AND (staged.outcome IS NOT NULL OR staged.tool <> known.tool)
)
SELECT
    $runtime AS runtime,
    $source AS source,
    tool_call_id,
    min(outcome) AS outcome,
    max(COLUMNS(['argument_chars', 'result_chars', 'file_hash'])),
    unnest(arg_min(
        struct_pack(session_id, model_call_id, called_at, tool, arguments_hash, kind, is_sidechain),
        (is_sidechain, called_at, session_last_at, session_id, is_stored, outcome IS NULL)
    ))
FROM (SELECT *, true AS is_stored FROM standing UNION ALL BY NAME SELECT *, false AS is_stored FROM staged)
LEFT JOIN (SELECT session_id, last_at AS session_last_at FROM sessions WHERE source = $source) USING (session_id)
GROUP BY tool_call_id;

INSERT INTO changed_sessions SELECT $runtime, session_id FROM (SELECT session_id FROM staged UNION SELECT session_id FROM known);
