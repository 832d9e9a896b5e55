-- The live issues that another has replaced, though nobody has closed them.
WITH snapshot AS (
    SELECT id, status, labels, edges, created_at, close_outcome, is_live FROM snapshot_at($collected_at)
),

marks AS (
    SELECT marked.id, marked.created_at, edge.type, other.id AS other_id, other.created_at AS other_created_at,
        marked.close_outcome AS outcome, other.close_outcome AS other_outcome
    FROM (SELECT *, unnest(edges) AS edge FROM snapshot) AS marked
    JOIN snapshot AS other ON other.id = edge.target
    WHERE edge.type IN ('supersedes', 'duplicates')
),

-- bd puts `supersedes` on the old issue, and people also put it on the new one, so their ages decide.
replaced AS (
    SELECT CASE WHEN type = 'supersedes' AND created_at > other_created_at THEN other_id ELSE id END AS id
    FROM marks
    WHERE outcome IS DISTINCT FROM 'dropped' AND other_outcome IS DISTINCT FROM 'dropped'
)

SELECT id
FROM snapshot
WHERE is_live AND (
    close_outcome = 'superseded' OR id IN (FROM replaced)
    OR list_has_any(list_append(labels, status), ['superseded', 'duplicate', 'obsolete', 'wontfix'])
)
