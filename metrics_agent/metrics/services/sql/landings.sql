-- What reached the default branches in the window. Two trackers in one checkout share its commits, which count once.
WITH on_default AS (
    SELECT repo, sha, landed_as, landed_at, pr_number, subject, len(parents) AS parents, has_diff
    FROM commit_outcomes JOIN git_commits USING (repo, sha) LEFT JOIN local_commits USING (repo, sha)
    WHERE list_contains($repos, repo) AND landed_by = 'ancestry'
),

-- The history must reach back to the window's start, which a shallow clone's may not.
coverage AS (
    SELECT
        (list_contains($read_in_time::VARCHAR[], repo) OR min(landed_at) < $start)
        AND count(*) FILTER (parents = 0 AND NOT has_diff AND landed_at >= $start) = 0 AS is_covered,
        count(pr_number) > 0 AS has_pulls
    FROM on_default
    GROUP BY repo
),

in_window AS (FROM on_default WHERE landed_at >= $start AND landed_at < $end),

-- A pull request that was merged into another branch counts when that branch lands.
pulls AS (SELECT DISTINCT landed_as, pr_number FROM in_window WHERE pr_number IS NOT NULL),

waits AS (
    SELECT epoch(landed_at - min(called_at)) / 60 AS minutes
    FROM commit_outcomes JOIN commit_links USING (repo, sha) JOIN model_calls USING (runtime, session_id)
    WHERE list_contains($repos, repo) AND landed_at >= $start AND landed_at < $end AND called_at <= landed_at
      AND called_at >= coalesce(from_at, '-infinity') AND called_at < coalesce(until_at, 'infinity')
    GROUP BY landed_as, landed_at
)

SELECT
    -- A history that was read, and had no commit in those weeks, shows that nothing landed.
    coalesce(
        (SELECT bool_and(is_covered) FROM coverage),
        len($read_in_time::VARCHAR[]) > 0 AND NOT EXISTS (FROM git_commits WHERE list_contains($repos, repo))
    ) AS is_known,
    (SELECT bool_or(has_pulls) FROM coverage) AS has_pulls,
    (SELECT count(*) FROM pulls) AS pulls,
    (SELECT count(DISTINCT sha) FROM in_window WHERE sha = landed_as AND (parents > 1 OR pr_number IS NOT NULL)) AS merges,
    (SELECT count(DISTINCT sha) FROM in_window WHERE parents = 1 AND regexp_matches(subject, '^' || $revert, 'i')) AS reverts,
    avg(minutes) AS landing_mean, median(minutes) AS landing_median, count(minutes) AS landing_n
FROM waits
