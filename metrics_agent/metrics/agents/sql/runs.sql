-- Each session of the agent, and each time that it finished, failed or now holds a task.
CREATE OR REPLACE TEMP TABLE runs AS
SELECT 'session' AS kind, session_id AS id, runtime, model AS title, started_at, least(last_at, $now) AS last_at,
    CASE WHEN last_at > $now THEN 'running' WHEN status = 'error' THEN status WHEN {is_running} THEN 'running'
         WHEN status IN ('running', 'open') THEN 'stale' ELSE status END AS status,
    CASE WHEN last_at <= $now THEN cost_usd END AS cost_usd
FROM own_sessions
UNION ALL BY NAME
SELECT 'task' AS kind, id, title, started_at, closed_at AS last_at, outcome AS status
FROM closures WHERE agent = $name AND closed_at <= $now AND outcome <> 'failed'
UNION ALL BY NAME
SELECT 'task' AS kind, id, title, failed_at AS last_at, 'failed' AS status FROM failures WHERE agent = $name AND failed_at <= $now
UNION ALL BY NAME
SELECT 'task' AS kind, id, title, started_at, status_held_from AS last_at, status
FROM versions WHERE agent = $name AND seen_until IS NULL AND is_active AND is_work_item AND status_held_from <= $now
