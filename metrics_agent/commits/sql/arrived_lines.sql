-- For each commit that has not landed: how many telling lines it has, and how many of them each later landing brought.
-- `standing` has every commit, with `landed_as` set for those on the default branch, and `is_open` for those asked about.
WITH changes AS NOT MATERIALIZED (
    FROM git_changes JOIN standing USING (sha) WHERE repo = $repo
),

open_changes AS (
    SELECT sha, authored_at, file, added, removed, sum(len(added)) OVER (PARTITION BY sha) = 0 AS only_removes
    FROM changes WHERE is_open
),

open_added AS (SELECT sha, authored_at, file, unnest(added) AS line FROM open_changes),

open_removed AS (SELECT sha, authored_at, only_removes, file, unnest(removed) AS line FROM open_changes),

-- Rival attempts remove the same old lines, so removals speak only for a commit that adds nothing. They are negated.
own_lines AS (
    SELECT sha, authored_at, file, line FROM open_added ANTI JOIN open_removed USING (sha, line)
    UNION SELECT sha, authored_at, file, -line FROM open_removed WHERE only_removes
),

landed_changes AS (
    SELECT landed_as, landed_at, file, added, removed FROM changes SEMI JOIN open_changes USING (file) WHERE landed_as IS NOT NULL
),

arrivals AS (
    SELECT DISTINCT landed_as, landed_at, file, line
    FROM (
        SELECT landed_as, landed_at, file, unnest(added) AS line FROM landed_changes
        UNION ALL SELECT landed_as, landed_at, file, -unnest(removed) FROM landed_changes
    )
    SEMI JOIN own_lines USING (line)
),

boilerplate AS (
    SELECT line FROM arrivals GROUP BY line HAVING count(DISTINCT landed_as) > $most_landings_of_a_line
),

last_removals AS (SELECT file, line, max(authored_at) AS removed_at FROM open_removed GROUP BY file, line),

-- A line that the default branch had already tells nothing by arriving again.
telling AS (
    SELECT own.*, coalesce(removed_at > own.authored_at, false) AS is_reworked
    FROM own_lines AS own
    ANTI JOIN boilerplate USING (line)
    ANTI JOIN arrivals AS earlier ON earlier.file = own.file AND earlier.line = own.line AND earlier.landed_at < own.authored_at
    LEFT JOIN last_removals ON last_removals.file = own.file AND last_removals.line = own.line
),

totals AS (
    SELECT sha, count(*) AS lines, count(*) FILTER (NOT is_reworked) AS kept FROM telling GROUP BY sha
),

found AS (
    SELECT sha, landed_as, count(*) AS found FROM telling JOIN arrivals USING (file, line) GROUP BY sha, landed_as
)

SELECT sha, lines, kept, landed_as, found FROM totals LEFT JOIN found USING (sha) ORDER BY sha, landed_as
