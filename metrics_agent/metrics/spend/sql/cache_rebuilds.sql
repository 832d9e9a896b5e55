-- What each day's cache rebuilds cost. A session within one day has its sum stored; only the others' calls are read.
WITH rebuilding AS (
    SELECT runtime, session_id, cache_rebuild_usd,
        timezone($zone, started_at AT TIME ZONE 'UTC')::DATE AS first_day,
        first_day = timezone($zone, last_at AT TIME ZONE 'UTC')::DATE AND last_at < $end AS is_within_a_day
    FROM session_facts
    WHERE cache_rebuilds > 0 AND last_at >= $start AND started_at < $end AND ($scope_id IS NULL OR profile = $scope_id)
),

overnight_calls AS (
    FROM model_calls SEMI JOIN (FROM rebuilding WHERE NOT is_within_a_day) USING (runtime, session_id) WHERE called_at < $end
),

costs AS (
    SELECT first_day AS day, cache_rebuild_usd AS cost_usd FROM rebuilding WHERE is_within_a_day
    UNION ALL
    SELECT timezone($zone, called_at AT TIME ZONE 'UTC')::DATE, rebuild_usd FROM {rebuilds}
)

SELECT day::VARCHAR AS day, sum(cost_usd) AS cost_usd FROM costs GROUP BY day
