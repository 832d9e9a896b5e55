-- A task and all below it. `word` is the part of the id that each of its spellings has.
CREATE OR REPLACE TEMP TABLE task_family AS
WITH RECURSIVE edges AS MATERIALIZED (
    SELECT id AS child, unnest(parents) AS id FROM ledger_tasks
),
family AS (
    SELECT id FROM ledger_tasks WHERE id = $id AND NOT is_ticket
    UNION
    SELECT child FROM edges WHERE id IN (FROM family)
)
SELECT id, regexp_extract(lower(id), '([a-z0-9]*)(?:\.\d[a-z0-9]*)*$', 1) AS word FROM family
