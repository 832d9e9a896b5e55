-- The sessions that opened one pull request, made its commits, or worked on its branch.
CREATE OR REPLACE TEMP TABLE pull_workers AS
WITH commits AS (
    SELECT repo, sha FROM commit_outcomes WHERE repo = $repo AND pr_number = $number
)
SELECT runtime, session_id FROM session_events
WHERE pr_number = $number AND ($github_repo = '' OR coalesce(lower(pr_repository), $github_repo) IN $github_names)
UNION SELECT runtime, session_id FROM commit_links SEMI JOIN commits USING (repo, sha)
UNION SELECT runtime, session_id FROM model_calls WHERE branch IN (SELECT head_branch FROM own_pulls WHERE number = $number);

-- Whether the repository knows it, and the earliest time at which work on it may have begun.
SELECT
    $number IN (SELECT number FROM ledger_pulls) AS is_stored,
    EXISTS (FROM pull_workers) OR $number IN (SELECT number FROM pull_tasks) AS is_named,
    least(
        (SELECT min(started_at) FROM session_facts SEMI JOIN pull_workers USING (runtime, session_id)),
        (SELECT min(created_at) FROM ledger_tasks WHERE id IN (SELECT task_id FROM pull_tasks WHERE number = $number)),
        $now
    ) AS began_at
