-- Replaces each issue by `$versions` of it, ten minutes apart: active, closed, active and so on. The last is closed.
CREATE TEMP TABLE sightings AS
SELECT $end::TIMESTAMP - age * INTERVAL 10 MINUTE AS seen_at, age = 1 AS is_last, age % 2 = 1 AS is_closed
FROM range(1, $versions + 2) AS ages (age);

INSERT INTO collections
SELECT collections.* REPLACE (seen_at AS collected_at) FROM collections, sightings WHERE source = 'beads' ORDER BY seen_at;

CREATE TEMP TABLE originals AS FROM issue_versions;

DELETE FROM issue_versions;

INSERT INTO issue_versions
SELECT originals.* REPLACE (
    seen_at AS seen_from, CASE WHEN NOT is_last THEN seen_at + INTERVAL 10 MINUTE END AS seen_until,
    CASE WHEN is_closed THEN 'closed' ELSE 'in_progress' END AS status, 'worker' AS assignee, seen_at AS updated_at,
    CASE WHEN is_closed THEN seen_at END AS closed_at, CASE WHEN is_closed THEN 'completed' END AS close_outcome
)
FROM originals, sightings
ORDER BY seen_at
