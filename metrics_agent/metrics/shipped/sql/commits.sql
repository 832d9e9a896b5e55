-- The commits that reached a default branch in the window, oldest first. Two trackers in one checkout share them.
WITH landed AS MATERIALIZED (
    SELECT repo, sha, pr_number, subject, author, authored_at, len(parents) > 1 AS is_merge
    FROM commit_outcomes JOIN git_commits USING (repo, sha)
    WHERE list_contains($repos, repo) AND landed_by = 'ancestry' AND landed_at >= $start AND landed_at < $end
    QUALIFY row_number() OVER (PARTITION BY sha ORDER BY repo) = 1
),

sizes AS (
    SELECT repo, sha, sum(len(added)) AS lines FROM git_changes SEMI JOIN landed USING (repo, sha) GROUP BY repo, sha
)

SELECT landed.*, coalesce(lines, 0) AS lines_added
FROM landed LEFT JOIN sizes USING (repo, sha)
ORDER BY authored_at, sha
