-- The live issues as one collection saw them. Columns are in the order of `LiveIssue`.
WITH waits AS (
    SELECT id, max(seen_from) AS first_seen_waiting
    FROM versions
    WHERE needs_human AND NOT previous_needs_human AND seen_from <= $collected_at
    GROUP BY id
),

-- Newer versions of bd reopen such an issue at the next `bd ready`.
woken AS (
    SELECT * REPLACE (
        CASE WHEN $wakes_deferred AND status = 'deferred' AND defer_until <= $instant THEN 'open' ELSE status END AS status
    )
    FROM snapshot_at($collected_at)
)

SELECT
    id, title, status, priority, assignee, agent, created_at,
    CASE WHEN is_active THEN greatest(status_held_from, CASE WHEN previous_seen_from IS NOT NULL THEN seen_from END) END
        AS unchanged_since,
    -- No field says since when a task has waited, so its first sighting is used. A gate waits from its creation.
    CASE WHEN needs_human THEN least(first_seen_waiting, CASE WHEN is_human_gate THEN created_at END) END AS waiting_since,
    is_active, is_work_item, is_epic, is_security,
    coalesce(defer_until > $instant, $undated_parent_hides AND status = 'deferred') AS is_postponed,
    list_contains($ready_statuses, status) AND NOT ephemeral AND NOT pinned
        AND issue_type NOT IN ('merge-request', 'gate', 'molecule', 'message', 'agent', 'role', 'rig') AS can_be_ready,
    is_human_gate,
    -- These mark work for a person to do. The other marks of a wait ask a question.
    list_has_any(list_append(labels, status), ['ready-for-human', 'ready_for_human']) AS is_for_a_person
FROM woken
LEFT JOIN waits USING (id)
WHERE is_live
ORDER BY priority NULLS LAST, created_at NULLS LAST, id
