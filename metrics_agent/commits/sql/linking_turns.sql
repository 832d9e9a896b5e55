SELECT
    family,
    list(happened_at ORDER BY happened_at) FILTER (kind = 'turn' AND is_main) AS turns,
    list(happened_at) FILTER (kind = 'pr' AND tool_call_id IS NOT NULL) AS opened_pulls_at
FROM session_events JOIN linking_members USING (runtime, session_id)
GROUP BY family
