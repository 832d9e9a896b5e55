-- How many tasks, sessions and calls are stored for the agent, and over what time.
SELECT 'tasks' AS name, count(*) AS count, min(created_at) AS first_at, least(max(greatest(created_at, closed_at)), $now) AS last_at
FROM versions
WHERE (agent = $name OR id IN (SELECT id FROM shared_tasks)) AND is_last_known AND is_work_item AND coalesce(created_at <= $now, true)
UNION ALL
SELECT unnest(['sessions', 'model_calls', 'tool_calls']), unnest([count(*), sum(api_calls), sum(tool_calls)]), min(started_at), least(max(last_at), $now)
FROM own_sessions WHERE has_agent_name
