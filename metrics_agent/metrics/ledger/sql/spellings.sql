-- The id prefixes that the tracker has changed. Either we saw a task under both, or agents used a prefix that it does
-- not know for tasks that it does know, and not while they used the known one: that would be another tracker's.
CREATE OR REPLACE TEMP TABLE renamed_prefixes AS
WITH used AS MATERIALIZED (
    SELECT lowered_id, prefix_of(lowered_id) AS prefix, min(happened_at) AS first_at, max(happened_at) AS last_at
    FROM commands LEFT JOIN places USING (folder)
    WHERE lowered_id IS NOT NULL AND is_inside IS NOT false
    GROUP BY lowered_id
),

eras AS (
    SELECT prefix, count(*) AS ids, min(first_at) AS first_at, max(last_at) AS last_at FROM used GROUP BY prefix
),

strangers AS (
    FROM used
    WHERE prefix NOT IN (SELECT prefix_of(lowered_id) FROM ledger_tasks)
      AND lowered_id NOT IN (SELECT lower(id) FROM issue_versions WHERE repo <> $repo)
),

matched AS (
    SELECT prefix AS old_prefix, prefix_of(task.lowered_id) AS new_prefix, count(*) AS matches
    FROM strangers JOIN ledger_tasks AS task ON suffix_of(task.lowered_id) = suffix_of(strangers.lowered_id)
    WHERE first_at BETWEEN created_at - INTERVAL 1 HOUR AND coalesce(closed_at + INTERVAL 1 DAY, 'infinity')
    GROUP BY old_prefix, new_prefix
)

SELECT old_prefix, min(new_prefix) AS new_prefix
FROM matched JOIN eras AS old ON old.prefix = old_prefix LEFT JOIN eras AS new ON new.prefix = new_prefix
-- A few of the tasks may have been deleted since.
WHERE matches >= 0.75 * old.ids AND coalesce(old.last_at < new.first_at OR new.last_at < old.first_at, true)
GROUP BY old_prefix HAVING count(*) = 1
UNION
SELECT prefix_of(lower(old_id)), prefix_of(lower(id)) FROM renamed_tasks;

-- Each way to write a task's id, in lower case: as it is, with a former prefix, or with dashes for a child's dots.
CREATE OR REPLACE TEMP TABLE spellings AS
WITH whole AS (
    SELECT lowered_id AS id, id AS task_id, is_epic, is_work, 0 AS rank FROM ledger_tasks
    UNION ALL
    SELECT old_prefix || suffix_of(lowered_id), id, is_epic, is_work, 1
    FROM ledger_tasks JOIN renamed_prefixes ON new_prefix = prefix_of(lowered_id)
),
others AS (
    FROM whole WHERE rank > 0
    UNION ALL
    SELECT * REPLACE (replace(id, '.', '-') AS id, 2 AS rank) FROM whole WHERE contains(id, '.')
)
FROM whole WHERE rank = 0
UNION ALL
FROM others WHERE id NOT IN (SELECT lowered_id FROM ledger_tasks) QUALIFY row_number() OVER (PARTITION BY id ORDER BY rank, task_id) = 1
