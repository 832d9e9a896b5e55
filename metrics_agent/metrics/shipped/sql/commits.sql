-- The commits that reached a default branch in the window, oldest first. Two trackers in one checkout share them.
SELECT repo, sha, pr_number, subject, author, len(parents) > 1 AS is_merge
FROM commit_outcomes JOIN git_commits USING (repo, sha)
WHERE list_contains($repos, repo) AND landed_by = 'ancestry' AND landed_at >= $start AND landed_at < $end
QUALIFY row_number() OVER (PARTITION BY sha ORDER BY repo) = 1
ORDER BY authored_at, sha
