-- The commits whose hashes begin with `$typed`, each as the copy that stands for it today.
WITH current_copies AS (
    SELECT DISTINCT repo, coalesce(current_sha, sha) AS sha
    FROM git_commits LEFT JOIN commit_outcomes USING (repo, sha)
    WHERE list_contains($repos, repo) AND starts_with(sha, $typed) AND authored_at <= $now
),

facts AS (
    SELECT *, coalesce(landed_at <= $now, false) AS has_landed
    FROM current_copies JOIN git_commits USING (repo, sha) LEFT JOIN commit_outcomes USING (repo, sha)
)

SELECT
    repo, sha, subject, author, authored_at, branch, coalesce(is_decidable, false) AS is_decidable,
    CASE WHEN has_landed THEN landed_at END AS landed_at,
    CASE WHEN has_landed THEN landed_by END AS landed_by,
    CASE WHEN has_landed THEN nullif(landed_as, sha) END AS landed_as,
    CASE WHEN has_landed THEN pr_number END AS pr,
    CASE WHEN gone_at <= $now THEN gone_at END AS gone_at,
    CASE WHEN reverted_at <= $now THEN reverted_at END AS reverted_at
FROM facts
ORDER BY sha, list_position($repos, repo)
