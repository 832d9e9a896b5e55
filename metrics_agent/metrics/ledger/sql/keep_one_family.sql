-- Leaves in `entries` only one task and all below it. UNION stops at a cycle of parents.
DELETE FROM entries WHERE task_id IS NULL OR task_id NOT IN (
    WITH RECURSIVE edges AS MATERIALIZED (
        SELECT id AS child, unnest(parents) AS id FROM ledger_tasks
    ),
    family AS (
        SELECT $id::VARCHAR AS id
        UNION
        SELECT child FROM family JOIN edges USING (id)
    )
    FROM family
)
