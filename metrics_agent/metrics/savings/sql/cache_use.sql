-- Adds up sessions that have the columns of the warehouse's cache_use.sql, by agent and kind of session.
SELECT
    runtime, parent_session_id IS NOT NULL AS is_subagent,
    coalesce(sum(COLUMNS([
        'short_pause_usd', 'long_pause_usd', 'changed_prefix_usd', 'model_change_usd', 'avoidable_rebuilds', 'avoidable_rebuild_usd',
        'hour_cache_surcharge_usd', 'hour_cache_premium_usd', 'outlasted_pauses', 'outlasted_pause_usd'
    ])), 0)::DOUBLE
FROM {sessions}
GROUP BY ALL
