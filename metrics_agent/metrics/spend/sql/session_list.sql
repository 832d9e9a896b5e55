-- One row for each session of `session_members`, with its subagents' sums. A session without a call has no known cost.
WITH spent AS (
    SELECT
        runtime, session_id, api_calls, unpriced_calls,
        tokens_in + tokens_out + cache_read_tokens + cache_write_tokens AS tokens,
        CASE WHEN api_calls > 0 OR tokens > 0 OR cost_usd > 0 THEN cost_usd END AS cost_usd
    FROM {facts}
)

SELECT
    runtime, top_id AS session_id,
    any_value(model) FILTER (is_top) AS model,
    any_value(profile) FILTER (is_top) AS profile,
    any_value(started_at) FILTER (is_top) AS started_at,
    max(last_at) AS last_at,
    CASE WHEN bool_or(status = 'running') THEN 'running' ELSE any_value(status) FILTER (is_top) END AS status,
    count(*) - 1 AS subagent_count,
    coalesce(sum(api_calls), 0) AS calls,
    coalesce(sum(tokens), 0) AS tokens,
    coalesce(sum(unpriced_calls), 0) AS unpriced_calls,
    round(sum(cost_usd), 6) AS cost_usd
FROM session_members LEFT JOIN spent USING (runtime, session_id)
WHERE {chosen}
GROUP BY runtime, top_id
