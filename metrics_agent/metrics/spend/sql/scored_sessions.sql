-- Each finished session's score, with its percentile among those of the same runtime and model. Equal scores count half.
WITH by_score AS (
    SELECT runtime, model, efficiency_score, count(*) AS sessions FROM finished GROUP BY runtime, model, efficiency_score
),

ranks AS (
    SELECT
        runtime, model, efficiency_score,
        sum(sessions) OVER (PARTITION BY runtime, model) AS like_sessions,
        sum(sessions) OVER (PARTITION BY runtime, model ORDER BY efficiency_score) - sessions / 2 AS below
    FROM by_score
)

SELECT
    session_id, finished.runtime, finished.model, profile, started_at,
    CASE WHEN status IN ('running', 'open') THEN 'stale' ELSE status END AS status,
    finished.efficiency_score, output_is_lower_bound AS is_lower_bound, tokens_in, tokens_out, api_calls,
    round(cost_usd, 6) AS cost_usd, unpriced_calls,
    round(cache_read_tokens / nullif(tokens_in + cache_read_tokens + cache_write_tokens, 0), 4) AS cache_hit_rate,
    CASE WHEN like_sessions > 1 THEN round_even(100 * below / like_sessions, 1) END AS percentile,
    like_sessions
FROM finished
JOIN ranks ON ranks.runtime = finished.runtime AND ranks.model IS NOT DISTINCT FROM finished.model
    AND ranks.efficiency_score = finished.efficiency_score
