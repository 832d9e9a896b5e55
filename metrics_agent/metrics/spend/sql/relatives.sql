-- The parents and the subagents of the sessions with these ids.
WITH wanted AS (
    SELECT unnest($ids::VARCHAR[])
),

relatives AS (
    SELECT parent_session_id AS id FROM sessions WHERE parent_session_id IS NOT NULL AND session_id IN (FROM wanted)
    UNION
    SELECT session_id FROM sessions WHERE parent_session_id IN (FROM wanted)
)

SELECT list(id) FROM relatives
