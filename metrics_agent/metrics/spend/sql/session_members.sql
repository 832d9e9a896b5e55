-- The sessions that `session` lists for the window, each with all its subagents. The union stops a cycle of parents.
CREATE OR REPLACE TEMP TABLE session_members AS
WITH RECURSIVE members AS (
    SELECT runtime, session_id AS top_id, session_id FROM ({latest_sessions})
    UNION
    SELECT members.runtime, top_id, child.session_id
    FROM members
    JOIN session_facts AS child ON child.runtime = members.runtime AND child.parent_session_id = members.session_id
    WHERE child.started_at <= $now
)

SELECT
    runtime, top_id, session_id, session_id = top_id AS is_top, model, profile, started_at, least(last_at, $now) AS last_at,
    CASE
        WHEN last_at > $now OR {is_running} THEN 'running'
        WHEN status IN ('running', 'open') THEN 'stale'
        ELSE status
    END AS status
FROM members JOIN session_facts USING (runtime, session_id)
