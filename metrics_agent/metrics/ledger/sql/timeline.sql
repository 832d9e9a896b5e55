-- What happened to one task, oldest first.
WITH task AS (
    FROM ledger_tasks WHERE id = $id
),

history AS (
    SELECT *, lag(status) OVER (ORDER BY seen_from) AS status_before FROM versions WHERE id = $id
),

pulls AS (
    FROM ledger_pulls
    WHERE number IN (SELECT number FROM pull_tasks WHERE task_id = $id)
),

moments AS (
    SELECT created_at AS "at", 0 AS place, 'created' AS event, NULL AS detail FROM task
    UNION ALL
    SELECT started_at, 1, 'started', agent FROM task
    UNION ALL
    SELECT happened_at, 2, 'claimed', session_id FROM task_commands JOIN ledger_sessions USING (session) WHERE kind = 'claim' AND task_id = $id
    UNION ALL
    SELECT min(first_at), 3, 'first call', NULL FROM entries
    UNION ALL
    SELECT status_held_from, 4, 'status', status FROM history
    WHERE status <> coalesce(status_before, 'open') AND is_live AND NOT (is_active AND started_at IS NOT NULL AND coalesce(status_before, 'open') = 'open')
    UNION ALL
    SELECT happened_at, 5, 'commit', sha[:8] FROM task_commits WHERE task_id = $id
    UNION ALL
    SELECT max(landed_at), 7, 'landed', NULL FROM entries
    UNION ALL
    SELECT created_at, 6, 'pr opened', '#' || number FROM pulls
    UNION ALL
    SELECT ended_at, 7, 'pr ' || pr_state, '#' || number FROM pulls
    UNION ALL
    SELECT max(last_at), 8, 'last call', NULL FROM entries HAVING max(last_at) > min(first_at)
    UNION ALL
    SELECT closed_at, 9, arg_max(CASE WHEN is_marked_failed THEN 'failed' ELSE close_outcome END, seen_from), NULL
    FROM history WHERE status = 'closed' GROUP BY closed_at
)

SELECT "at", event, detail FROM moments WHERE "at" <= $now ORDER BY "at", place, detail
