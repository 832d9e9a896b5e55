-- Gives each version what follows from its issue's earlier and later ones. Most issues have one, and are not sorted.
UPDATE versions SET
    -- Closing or failing a task often clears its assignee; the work was still that agent's.
    agent = coalesce(named_agent, CASE WHEN NOT is_live OR is_marked_failed THEN last_agent END, 'unassigned'),
    previous_seen_from = linked.previous_seen_from,
    previous_needs_human = coalesce(linked.previous_needs_human, false),
    previous_marked_failed = coalesce(linked.previous_marked_failed, false),
    failed_while_live = coalesce(linked.failed_while_live, versions.failed_while_live),
    next_status_from = linked.next_status_from,
    later_status_from = linked.later_status_from,
    is_last_known = next_seen_from IS NULL
FROM (
    SELECT
        rowid AS version,
        last_value(named_agent IGNORE NULLS) OVER history AS last_agent,
        lag(seen_from) OVER history AS previous_seen_from,
        lag(needs_human) OVER history AS previous_needs_human,
        lag(is_marked_failed) OVER history AS previous_marked_failed,
        last_value(CASE WHEN is_live THEN is_marked_failed END IGNORE NULLS) OVER history AS failed_while_live,
        lead(status_from) OVER history AS next_status_from,
        min(status_from) OVER (history ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING) AS later_status_from,
        lead(seen_from) OVER history AS next_seen_from
    FROM versions
    WHERE id IN (SELECT id FROM versions WHERE seen_until IS NOT NULL)
    WINDOW history AS (PARTITION BY id ORDER BY seen_from)
) AS linked
WHERE versions.rowid = version
