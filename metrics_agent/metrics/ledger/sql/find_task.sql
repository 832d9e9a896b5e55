-- The task, whatever the case it was typed in, and when the oldest of it and its descendants was created.
WITH RECURSIVE known AS NOT MATERIALIZED (
    SELECT id, created_at, seen_until, edges FROM versions WHERE is_last_known AND coalesce(created_at <= $now, true)
),
edges AS MATERIALIZED (
    SELECT id AS child, unnest([edge.target FOR edge IN edges IF edge.type = 'parent-child']) AS id FROM known
),
typed AS (
    FROM known WHERE lower(id) = lower($typed) ORDER BY id = $typed DESC LIMIT 1
),
-- An id from before the prefix was renamed finds the task under its new one.
found AS (
    SELECT coalesce(min(twin.id), min(typed.id)) AS id
    FROM typed LEFT JOIN (FROM known WHERE seen_until IS NULL AND created_at = (SELECT created_at FROM typed)) AS twin
        ON typed.seen_until IS NOT NULL AND split_part(twin.id, '-', -1) = split_part(typed.id, '-', -1)
),
family AS (
    FROM found UNION SELECT child FROM family JOIN edges USING (id)
)
SELECT (FROM found) AS id, CASE WHEN count(created_at) = count(*) THEN min(created_at) END AS created_at
FROM known WHERE id IN (FROM family)
