-- The sessions that spent most of some calls' dollars. A subagent's count for its parent.
WITH own AS (
    SELECT runtime, session_id, sum(cost_usd)::DOUBLE AS usd FROM {calls} GROUP BY runtime, session_id
),

rooted AS (
    SELECT runtime, coalesce(root_id, session_id) AS root_id, usd
    FROM own SEMI JOIN sessions USING (runtime, session_id) LEFT JOIN subagent_roots USING (runtime, session_id)
),

hidden AS (
    SELECT runtime, session_id AS root_id FROM session_facts
    WHERE len($hidden_names::VARCHAR[]) > 0 AND list_has_any($hidden_names::VARCHAR[], [profile, cron_job_id, runtime])
    UNION ALL
    SELECT runtime, session_id FROM session_events WHERE kind = 'claim' AND list_contains($hidden_tasks::VARCHAR[], task_id)
)

SELECT runtime, root_id AS session_id, sum(usd) AS usd
FROM rooted ANTI JOIN hidden USING (runtime, root_id)
GROUP BY runtime, root_id
HAVING sum(usd) > 0
ORDER BY usd DESC, root_id, runtime
LIMIT $limit
