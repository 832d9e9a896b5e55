-- The sessions that may have calls in the window, in the order of a priority sample: a dearer one tends to come earlier.
-- The hash stands in for chance, so that the same data gives the same answer.
SELECT
    runtime, session_id, parent_session_id IS NOT NULL AS is_subagent, cwd, api_calls,
    -- A long session takes longer to replay, so it gets a smaller chance than its cost alone would give it.
    -- One with a long pause gets a larger chance, because a few of those hold all that compacting before breaks saves.
    (cost_usd + 10 * coalesce(long_pause_usd, 0)) / sqrt(greatest(api_calls, 1)) AS size,
    size / ((hash(session_id) % 1000000 + 1) / 1e6) AS priority
FROM session_facts
WHERE last_at >= $start AND started_at < $end AND cost_usd > 0 AND ($profile IS NULL OR profile = $profile)
