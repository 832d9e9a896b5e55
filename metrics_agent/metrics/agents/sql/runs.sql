-- Each session of the agent, and each time that it finished, failed or now holds a task.
CREATE OR REPLACE TEMP TABLE runs AS
WITH task_runs AS (
    SELECT id, agent, title, started_at, closed_at AS last_at, outcome AS status FROM closures WHERE outcome <> 'failed'
    UNION ALL BY NAME
    SELECT id, agent, title, failed_at AS last_at, 'failed' AS status FROM failures
    UNION ALL BY NAME
    SELECT id, agent, title, started_at, status_held_from AS last_at, status
    FROM versions WHERE seen_until IS NULL AND is_active AND is_work_item
)

SELECT 'session' AS kind, session_id AS id, runtime, model AS title, started_at, least(last_at, $now) AS last_at,
    CASE WHEN last_at > $now THEN 'running' WHEN status = 'error' THEN status WHEN {is_running} THEN 'running'
         WHEN status IN ('running', 'open') THEN 'stale' ELSE status END AS status,
    CASE WHEN last_at <= $now THEN cost_usd END AS cost_usd
FROM own_sessions
UNION ALL BY NAME
SELECT 'task' AS kind, * EXCLUDE (agent)
FROM task_runs WHERE last_at <= $now AND (agent = $name OR id IN (SELECT id FROM shared_tasks))
