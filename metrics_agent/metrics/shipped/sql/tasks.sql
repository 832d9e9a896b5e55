-- The tasks completed in the window, the most notable first, each with the nearest epic above it.
WITH RECURSIVE latest AS MATERIALIZED (
    SELECT
        id, title, issue_type, is_epic, status = 'closed' AND closed_at < $end AS is_closed,
        [edge.target FOR edge IN edges IF edge.type = 'parent-child'] AS parents
    FROM versions WHERE is_last_known
),

done AS MATERIALIZED (FROM closures_in($start, $end) WHERE outcome = 'completed'),

-- An id such as `shop-1.2` names its parent too, in trackers that keep no edge for it.
parents AS MATERIALIZED (
    SELECT id, unnest(CASE WHEN len(parents) > 0 THEN parents ELSE [regexp_extract(id, '^(.+)\.\d+$', 1)] END) AS parent
    FROM latest
),

-- The depth limit ends a cycle of parents.
above AS (
    SELECT id, id AS ancestor, 0 AS depth FROM done
    UNION
    SELECT above.id, parent, depth + 1 FROM above JOIN parents ON parents.id = ancestor WHERE depth < 10
),

epics AS (
    SELECT above.id, epic.id AS epic_id, epic.title AS epic_title, coalesce(epic.is_closed, false) AS is_epic_closed
    FROM above JOIN latest AS epic ON epic.id = ancestor AND epic.is_epic
    QUALIFY row_number() OVER (PARTITION BY above.id ORDER BY depth, epic.id) = 1
)

SELECT id, done.title, issue_type, priority, is_bulk, epic_id, epic_title, is_epic_closed
FROM done LEFT JOIN latest USING (id) LEFT JOIN epics USING (id)
ORDER BY is_bulk, issue_type IS DISTINCT FROM 'feature', priority NULLS LAST, closed_at DESC, id
