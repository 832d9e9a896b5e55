-- What the tracker says of one task at `$now`. A ticket has no row.
SELECT
    issue_type, priority, assignee, labels, task.created_at, task.closed_at,
    coalesce(ending, task.status, 'open') AS status, ending IS NULL AS is_open
FROM ledger_tasks AS task JOIN versions USING (id)
WHERE id = $id AND (previous_seen_from IS NULL OR status_from <= $now) AND coalesce(later_status_from > $now, true)
