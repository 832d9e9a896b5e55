-- Claude Code's latest calls, under the hook's keys. A fork repeats them, and their last lines may still be coming.
SELECT
    call_id || ':' || (input_tokens + cache_read_tokens + cache_write_tokens) AS key,
    runtime || ':' || coalesce(root_id, session_id) AS session, session_id AS thread, epoch(called_at) AS at,
    cost_usd::DOUBLE AS usd
FROM model_calls LEFT JOIN session_roots USING (runtime, session_id)
WHERE runtime = 'claude_code' AND called_at >= $since AND cost_usd IS NOT NULL
