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

-- The other ways to write a task's id, in lower case: with a former prefix, or with dashes for a child's dots.
CREATE OR REPLACE TEMP TABLE other_spellings AS
WITH former AS MATERIALIZED (
    SELECT old_prefix || suffix_of(lowered_id) AS id, id AS task_id, is_epic, is_work, 1 AS rank
    FROM ledger_tasks JOIN renamed_prefixes ON new_prefix = prefix_of(lowered_id)
),
dashed AS (
    SELECT replace(id, '.', '-') AS id, task_id, is_epic, is_work, 2 AS rank
    FROM (SELECT lowered_id AS id, id AS task_id, is_epic, is_work FROM ledger_tasks UNION ALL SELECT * EXCLUDE (rank) FROM former)
    WHERE contains(id, '.')
)
SELECT spelling.*
FROM (FROM former UNION ALL FROM dashed) AS spelling ANTI JOIN ledger_tasks ON lowered_id = spelling.id
QUALIFY row_number() OVER (PARTITION BY spelling.id ORDER BY rank, task_id) = 1;

-- Each way to write a task's id. It is a view, since a table would be a copy of every task.
CREATE OR REPLACE TEMP VIEW spellings AS
SELECT lowered_id AS id, id AS task_id, is_epic, is_work, 0 AS rank FROM ledger_tasks WHERE NOT is_ticket
UNION ALL
FROM other_spellings
