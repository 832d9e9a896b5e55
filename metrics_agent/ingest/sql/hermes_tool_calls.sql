-- Each stream's first row only sets its types.
CREATE OR REPLACE TEMP TABLE staged AS
SELECT
    id::BIGINT AS id,
    to_text(session_id) AS session_id,
    utc_time(typed(ts, 'VARCHAR')::VARCHAR) AS called_at,
    coalesce(to_text(tool_name), 'unknown') AS tool,
    CASE WHEN ok IS NULL OR to_count(ok) > 0 THEN 'ok' WHEN to_count(ok) = 0 THEN 'failed' END AS outcome
FROM incoming
WHERE id::BIGINT > 0;

CREATE OR REPLACE TEMP VIEW arrivals AS
SELECT * EXCLUDE (id), id::VARCHAR AS tool_call_id FROM staged WHERE session_id IS NOT NULL AND called_at IS NOT NULL AND outcome IS NOT NULL;

SELECT id FROM staged WHERE session_id IS NULL OR called_at IS NULL OR outcome IS NULL ORDER BY id;
