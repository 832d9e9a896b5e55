-- Each conversation of the agents that have a hook, with its session, its dollars and its last call.
-- A call dated in the future is not the last, or hooks would take every call before it for collected.
SELECT
    runtime || ':' || coalesce(root_id, session_id) AS session, session_id AS thread,
    coalesce(sum(cost_usd), 0)::DOUBLE AS usd,
    epoch(max(called_at) FILTER (NOT starts_with(call_id, 'total:') AND called_at <= $now)) AS until
FROM model_calls LEFT JOIN session_roots USING (runtime, session_id)
WHERE runtime IN ('claude_code', 'codex')
GROUP BY runtime, root_id, session_id
