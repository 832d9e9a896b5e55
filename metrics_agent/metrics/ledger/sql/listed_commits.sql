-- One repository's commits that had spend, and with `$with_others` the rest of those that landed in the window.
WITH spent AS (
    SELECT DISTINCT sha FROM entries WHERE sha IS NOT NULL
),

-- These would list the same work a second time.
squashes AS (
    SELECT landed_as FROM commit_outcomes SEMI JOIN spent USING (sha) WHERE repo = $repo AND landed_as IS NOT NULL
)

SELECT
    sha, subject, author, authored_at,
    CASE WHEN landed_at <= $now THEN pr_number END AS pr
FROM git_commits LEFT JOIN commit_outcomes USING (repo, sha)
WHERE repo = $repo AND (
    sha IN (FROM spent)
    OR $with_others AND landed_by = 'ancestry' AND len(parents) < 2 AND sha NOT IN (FROM squashes)
        AND landed_at >= $start AND landed_at < $end AND greatest(landed_at, authored_at) <= $now
)
