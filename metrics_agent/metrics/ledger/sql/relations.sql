-- The tasks that one task is tied to. Those below it have their cost, with all that is below them.
WITH RECURSIVE edges AS (
    SELECT id AS source, unnest(edges, recursive := true) FROM versions
    WHERE (previous_seen_from IS NULL OR status_from <= $now) AND coalesce(later_status_from > $now, true)
),

ties AS (
    SELECT DISTINCT
        CASE WHEN source = $id THEN target ELSE source END AS id,
        CASE
            WHEN type = 'parent-child' THEN CASE WHEN source = $id THEN 'parent' ELSE 'child' END
            ELSE CASE WHEN source = $id THEN 'blocker' ELSE 'dependent' END
        END AS relation
    FROM edges
    WHERE $id IN (source, target) AND type IN ('parent-child', 'blocks', 'conditional-blocks', 'waits-for', 'waits-for-any')
),

children AS MATERIALIZED (
    SELECT id AS child, unnest(parents) AS task_id FROM ledger_tasks
),

-- UNION stops at a cycle of parents.
below AS (
    SELECT DISTINCT id, id AS task_id FROM ties
    UNION
    SELECT id, child FROM below JOIN children USING (task_id)
),

costs AS (
    SELECT id, sum(COLUMNS(['cost_usd', 'tokens', 'calls', 'unpriced_calls'])) FROM entries JOIN below USING (task_id) GROUP BY id
)

SELECT
    relation, $prefix || id AS id, title, coalesce(ending, status, 'open') AS status, agent,
    cost_usd, tokens, calls, unpriced_calls
FROM ties JOIN ledger_tasks USING (id) LEFT JOIN costs USING (id)
ORDER BY ending IS NOT NULL, created_at, id
