-- One repository's commits that had spend, and with `$with_others` the rest of those that landed in the window.
SELECT
    sha, subject, author, authored_at,
    CASE WHEN landed_at <= $now THEN pr_number END AS pr
FROM git_commits LEFT JOIN commit_outcomes USING (repo, sha)
WHERE repo = $repo AND (
    sha IN (SELECT sha FROM entries WHERE sha IS NOT NULL)
    OR $with_others AND landed_by = 'ancestry' AND len(parents) < 2 AND landed_at >= $start AND landed_at < least($end, $now)
)
