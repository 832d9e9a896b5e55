-- The tasks that each agent completed and failed in the window.
WITH finished AS (
    SELECT id, agent, true AS is_completed FROM closures_in($start, $end) WHERE outcome = 'completed'
    UNION ALL
    SELECT id, agent, false FROM failures_in($start, $end)
),

owned AS (
    SELECT agent AS owner, id, is_completed FROM finished
    UNION
    SELECT owner, id, is_completed FROM finished JOIN shared_tasks USING (id)
)

SELECT owner, count(*) FILTER (is_completed) AS completed, count(*) FILTER (NOT is_completed) AS failed
FROM owned
GROUP BY owner
