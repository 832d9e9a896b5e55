-- The pull requests that were open at the instant, those that have waited longest first.
SELECT
    number, ref, title, agent, created_at,
    -- Only the latest CI state is stored, and it says nothing about a time before it was read.
    CASE WHEN state = 'OPEN' AND updated_at <= $instant AND ci_read_at <= $read_by THEN ci_state END AS ci_state,
    len([draft FOR draft IN drafts IF draft.began_at <= $instant AND coalesce(draft.ended_at > $instant, true)]) > 0 AS is_draft,
    coalesce(list_max([draft.ended_at FOR draft IN drafts IF draft.ended_at <= $instant]), created_at) AS ready_since,
    NOT is_draft AND coalesce(first_review_at > $instant, true) AS is_waiting
FROM pulls
WHERE created_at < $instant AND coalesce(ended_at >= $instant, true)
ORDER BY ready_since, number
