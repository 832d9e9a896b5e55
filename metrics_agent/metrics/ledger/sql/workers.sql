-- A task counts for whoever spent the most on it. Otherwise a model that only helps would look cheap.
WITH shares AS MATERIALIZED (
    SELECT {name} AS name, task_id, task_outcome, sum(COLUMNS(['cost_usd', 'tokens', 'calls', 'unpriced_calls']))
    FROM entries
    GROUP BY name, task_id, task_outcome
),

tasks AS (
    SELECT arg_max(name, (coalesce(cost_usd, 0), tokens, name)) AS name, task_outcome = 'shipped' AS is_shipped,
        sum(COLUMNS(['cost_usd', 'tokens', 'calls', 'unpriced_calls']))
    FROM shares
    WHERE task_outcome IN ('shipped', 'abandoned')
    GROUP BY task_id, task_outcome
),

led AS (
    SELECT
        name, count(*) AS finished, count_if(is_shipped) AS shipped,
        sum(COLUMNS('^(cost_usd|tokens|calls|unpriced_calls)$')) AS 'led_\1',
        sum(cost_usd::DOUBLE ** 2) AS squared_usd, sum(cost_usd::DOUBLE) FILTER (is_shipped) AS shipped_usd
    FROM tasks
    GROUP BY name
)

SELECT * REPLACE (coalesce(finished, 0) AS finished, coalesce(shipped, 0)::BIGINT AS shipped, coalesce(shipped_usd, 0) AS shipped_usd)
FROM (
    SELECT {name} AS name, sum(COLUMNS(['cost_usd', 'tokens', 'calls', 'unpriced_calls'])),
        sum(cost_usd) FILTER (outcome = 'shipped') AS spent_shipped_usd, sum(cost_usd) FILTER (outcome = 'abandoned') AS spent_abandoned_usd
    FROM listed GROUP BY name
)
LEFT JOIN led USING (name)
ORDER BY cost_usd DESC NULLS LAST, tokens DESC, name
