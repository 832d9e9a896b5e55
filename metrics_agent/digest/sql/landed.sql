-- What reached the default branches in the window: a row for each pull request, and for each commit without one.
-- Two trackers in one checkout share its commits, which count once.
WITH arrived AS (
    SELECT DISTINCT ON (sha) repo, sha, pr_number, subject, authored_at, len(parents) > 1 AS is_merge
    FROM commit_outcomes JOIN git_commits USING (repo, sha)
    WHERE list_contains($repos, repo) AND landed_by = 'ancestry' AND landed_at >= $start AND landed_at < $end
    ORDER BY sha, list_position($repos, repo)
),

sizes AS (
    SELECT repo, sha, sum(len(added) + len(removed)) AS lines
    FROM git_changes SEMI JOIN arrived USING (repo, sha)
    GROUP BY repo, sha
)

-- A pull request is named after its largest commit, since a merge's subject names only a branch.
SELECT
    repo,
    pr_number,
    min(sha) AS sha,
    first(subject ORDER BY lines DESC NULLS LAST, authored_at, sha) AS subject,
    count(*) AS commits
FROM arrived LEFT JOIN sizes USING (repo, sha)
WHERE NOT is_merge
GROUP BY repo, pr_number, CASE WHEN pr_number IS NULL THEN sha END
ORDER BY pr_number IS NULL, sum(lines) DESC NULLS LAST, min(sha)
