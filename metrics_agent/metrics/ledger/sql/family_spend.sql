-- The listed spend of each epic and parent itself. Other tasks have no id here, and are summed by their parents.
WITH spent AS (
    SELECT
        task_id, sum(COLUMNS(['cost_usd', 'tokens', 'calls', 'unpriced_calls'])),
        sum(cost_usd) FILTER (outcome = 'shipped') AS shipped,
        sum(cost_usd) FILTER (outcome = 'in_flight') AS in_flight,
        sum(cost_usd) FILTER (outcome = 'abandoned') AS abandoned,
        sum(cost_usd) FILTER (outcome = 'unattributed') AS unattributed
    FROM listed GROUP BY task_id
),

tasks AS (
    SELECT
        CASE WHEN is_epic OR id IN (SELECT unnest(parents) FROM ledger_tasks) THEN id END AS own_id,
        is_epic, CASE WHEN is_epic THEN title END AS title, parents, spent.*
    FROM ledger_tasks LEFT JOIN spent ON task_id = id
)

SELECT
    own_id AS id, is_epic, title, parents, count(task_id) AS tasks,
    sum(COLUMNS(['cost_usd', 'tokens', 'calls', 'unpriced_calls', 'shipped', 'in_flight', 'abandoned', 'unattributed']))
FROM tasks
WHERE own_id IS NOT NULL OR task_id IS NOT NULL AND len(parents) > 0
GROUP BY own_id, is_epic, title, parents
