-- The stretches of each session, with what git shows of them. `commit_repo` is set wherever there is a commit, and
-- `made_sha` only if it is this repository's. A commit that was made after `$now` does not exist yet.
CREATE OR REPLACE TABLE scratch.stretches AS
SELECT
    row_number() OVER () AS stretch, session, coalesce(from_at, '-infinity') AS from_at, coalesce(until_at, 'infinity') AS until_at,
    link.repo AS commit_repo, CASE WHEN link.repo = $repo AND authored_at <= $now THEN link.sha END AS made_sha,
    CASE
        WHEN link.repo <> $repo THEN 'other_repository'
        WHEN authored_at > $now THEN 'uncommitted'
        WHEN link.sha IS NOT NULL AND authored_at IS NULL THEN 'unknown_commit'
        ELSE evidence
    END AS commit_evidence
FROM commit_links AS link
JOIN ledger_sessions USING (runtime, session_id)
LEFT JOIN git_commits AS made ON made.repo = link.repo AND made.sha = link.sha
-- Without history, every edit would look uncommitted.
WHERE link.sha IS NOT NULL OR EXISTS (FROM git_commits WHERE repo = $repo);

-- Each of their commits as it was made, with the `sha` that stands for it today and its outcome at `$now`. The
-- outcome is null if git cannot tell.
CREATE OR REPLACE TABLE scratch.made_commits AS
WITH own AS (
    FROM git_commits WHERE repo = $repo
)
SELECT
    made.sha AS made_sha, coalesce(current_sha, made.sha) AS sha, coalesce(copy.subject, made.subject) AS subject, made.authored_at,
    CASE WHEN landed_at <= $now THEN landed_at END AS landed_at,
    CASE WHEN landed_at <= $now THEN pr_number END AS commit_pr,
    CASE
        WHEN landed_at <= $now THEN 'shipped'
        WHEN is_decidable IS NOT true THEN NULL
        WHEN landed_at > $now THEN 'in_flight'
        WHEN gone_at <= $now OR greatest(moved_at, made.committed_at) <= $idle_before THEN 'abandoned'
        ELSE 'in_flight'
    END AS git_outcome
FROM own AS made
LEFT JOIN (FROM commit_outcomes WHERE repo = $repo) USING (sha)
LEFT JOIN own AS copy ON copy.sha = current_sha
WHERE made.sha IN (SELECT made_sha FROM stretches)
