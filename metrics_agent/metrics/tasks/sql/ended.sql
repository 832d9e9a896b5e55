-- The tasks that were completed, dropped or failed in the window, latest first.
WITH endings AS (
    SELECT id, agent, outcome AS status, closed_at AS ended_at FROM closures_in($start, $end) WHERE outcome <> 'failed'
    UNION ALL
    SELECT id, agent, 'failed', failed_at FROM failures_in($start, $end)
    QUALIFY row_number() OVER (PARTITION BY id ORDER BY failed_at DESC, agent) = 1
)

SELECT id, title, endings.status, priority, assignee, nullif(endings.agent, 'unassigned') AS agent, created_at, ended_at
FROM endings JOIN (FROM versions WHERE is_last_known) USING (id)
ORDER BY ended_at DESC, id
