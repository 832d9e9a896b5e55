-- Every task, pull request, commit and session as of `$now`, under the id that opens it.
WITH repositories AS (
    SELECT unnest($repos::VARCHAR[]) AS repo, unnest($names::VARCHAR[]) AS repository, unnest($prefixes::VARCHAR[]) AS prefix
),

-- A task that was deleted still has its page.
tasks AS (
    SELECT repo, id, arg_max_null({'title': title, 'type': issue_type, 'at': coalesce(updated_at, created_at)}, seen_from) AS latest
    FROM issue_versions
    WHERE NOT is_report AND coalesce(created_at <= $now, true)
    GROUP BY repo, id
),

pulls AS (
    SELECT repo, number, arg_max_null(title, collected_at) AS title, max(updated_at) AS updated_at
    FROM pull_requests WHERE created_at <= $now
    GROUP BY repo, number
)

SELECT
    CASE latest.type WHEN 'epic' THEN 'epic' ELSE 'task' END AS kind, prefix || id AS id, repository,
    latest.title AS title, latest.at AS last_at, NULL AS runtime
FROM tasks JOIN repositories USING (repo)

UNION ALL

SELECT 'pull request', '#' || number, repository, title, updated_at, NULL FROM pulls JOIN repositories USING (repo)

UNION ALL

SELECT 'commit', sha, repository, subject, committed_at, NULL
FROM git_commits JOIN repositories USING (repo) WHERE committed_at <= $now

UNION ALL

SELECT 'session', session_id, NULL, title, last_at, runtime
FROM session_facts LEFT JOIN (FROM session_titles WHERE $with_titles) USING (runtime, session_id)
WHERE started_at <= $now
