-- Whether a repository knows a pull request, and the earliest time at which work on it may have begun: that of any
-- session or task that could be tied to it.
WITH branches AS (
    SELECT head_branch AS branch FROM own_pulls WHERE number = $number
),

commits AS (
    SELECT repo, sha FROM commit_outcomes WHERE repo = $repo AND pr_number = $number
),

openers AS (
    SELECT runtime, session_id FROM session_events
    WHERE pr_number = $number AND ($github_repo = '' OR coalesce(lower(pr_repository), $github_repo) IN $github_names)
),

workers AS MATERIALIZED (
    FROM openers
    UNION SELECT runtime, session_id FROM commit_links SEMI JOIN commits USING (repo, sha)
    UNION SELECT runtime, session_id FROM model_calls SEMI JOIN branches USING (branch)
),

tasks AS (
    SELECT lower(id) AS lowered_id FROM pull_mentions WHERE number = $number
    UNION SELECT lower(task_id) FROM session_events SEMI JOIN workers USING (runtime, session_id) WHERE kind = 'claim'
)

SELECT
    EXISTS (FROM branches) OR EXISTS (FROM commits) AS is_stored,
    EXISTS (FROM openers) OR EXISTS (FROM pull_mentions WHERE number = $number) AS is_named,
    least(
        (SELECT min(started_at) FROM session_facts SEMI JOIN workers USING (runtime, session_id)),
        (SELECT min(created_at) FROM versions WHERE lower(id) IN (FROM tasks)),
        $now
    ) AS began_at
