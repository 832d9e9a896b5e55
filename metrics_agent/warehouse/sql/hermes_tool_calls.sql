-- The stream's first row only sets its types.
CREATE OR REPLACE TEMP TABLE staged AS
SELECT
    id::BIGINT AS id,
    session_id::VARCHAR AS session_id,
    utc_time(ts::VARCHAR) AS called_at,
    coalesce(tool_name::VARCHAR, 'unknown') AS tool,
    CASE WHEN ok IS NULL OR a_count(ok) > 0 THEN 'ok' WHEN a_count(ok) = 0 THEN 'failed' END AS outcome
FROM incoming
WHERE id::BIGINT > 0;

CREATE OR REPLACE TEMP VIEW arrivals AS
SELECT * EXCLUDE (id), id::VARCHAR AS tool_call_id FROM staged WHERE session_id <> '' AND called_at IS NOT NULL AND outcome IS NOT NULL;

SELECT id FROM staged WHERE coalesce(session_id, '') = '' OR called_at IS NULL OR outcome IS NULL ORDER BY id;
