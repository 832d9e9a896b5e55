-- For each session, what its cache rebuilds cost, and what the cache's other lifetime would have changed.
WITH calls AS (
    SELECT
        *,
        is_one_prompt AND write_1h_rate > write_5m_rate AND contains(model, 'claude') AS has_both_caches,
        has_both_caches AND NOT is_on_hour_cache AS could_be_longer,
        could_be_longer AND rebuild_cause IS NOT DISTINCT FROM 'short_pause' AS is_avoidable,
        has_both_caches AND is_on_hour_cache AND follows_pause AND rebuilt_tokens = 0 AS has_outlasted
    FROM {calls_with_rebuilds}
)

SELECT
    runtime, session_id, count(rebuild_cause) AS cache_rebuilds, sum(rebuild_usd) AS cache_rebuild_usd,
    sum(rebuild_usd) FILTER (rebuild_cause = 'short_pause') AS short_pause_usd,
    sum(rebuild_usd) FILTER (rebuild_cause = 'long_pause') AS long_pause_usd,
    sum(rebuild_usd) FILTER (rebuild_cause = 'changed_prefix') AS changed_prefix_usd,
    sum(rebuild_usd) FILTER (rebuild_cause = 'model_change') AS model_change_usd,
    -- The 1-hour cache would avoid these rebuilds, and make all other writes dearer.
    count(*) FILTER (is_avoidable) AS avoidable_rebuilds,
    sum(rebuild_usd) FILTER (is_avoidable) AS avoidable_rebuild_usd,
    sum((cache_write_tokens - is_avoidable::INTEGER * rebuilt_tokens) * (write_1h_rate - write_5m_rate)) FILTER (could_be_longer)
        AS hour_cache_surcharge_usd,
    -- The 5-minute cache would spare this premium, and write the prompt again after each of these pauses.
    sum(cache_write_1h_tokens * (write_1h_rate - write_5m_rate)) FILTER (has_both_caches) AS hour_cache_premium_usd,
    count(*) FILTER (has_outlasted) AS outlasted_pauses,
    sum(cache_read_tokens * (write_5m_rate - read_rate)) FILTER (has_outlasted) AS outlasted_pause_usd
FROM calls
GROUP BY runtime, session_id
