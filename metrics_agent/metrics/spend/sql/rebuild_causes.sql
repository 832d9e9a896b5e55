-- For each listed session and cause, its rebuilds. The row without a cause is for its other calls.
SELECT
    runtime, session_id, rebuild_cause AS cause, count(*) AS rebuilds, sum(rebuild_usd) AS cost_usd,
    sum(rebuilt_tokens) AS tokens, sum(cache_write_1h_tokens) AS written_for_an_hour,
    -- With the 1-hour cache, a short pause costs nothing, and all other writes cost more.
    sum(
        (cache_write_tokens - cache_write_1h_tokens - CASE WHEN rebuild_cause = 'short_pause' THEN rebuilt_tokens ELSE 0 END)
        * (write_1h_rate - write_5m_rate)
    ) AS surcharge_usd
FROM {calls_with_rebuilds}
GROUP BY runtime, session_id, rebuild_cause
