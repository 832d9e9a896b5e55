-- What a person may recognise each of these sessions by, as of `$now`.
WITH wanted AS (
    SELECT unnest($runtimes::VARCHAR[]) AS runtime, unnest($ids::VARCHAR[]) AS session_id
),

by_branch AS (
    SELECT runtime, session_id, branch, count(*) AS calls
    FROM model_calls
    WHERE session_id IN (SELECT session_id FROM wanted) AND branch NOT IN ('', 'HEAD') AND called_at <= $now
    GROUP BY runtime, session_id, branch
),

-- Work often begins on the default branch, whose name says little.
branches AS (
    SELECT runtime, session_id, arg_max(branch, (branch NOT IN ('main', 'master'), calls, branch)) AS branch
    FROM by_branch
    GROUP BY runtime, session_id
),

claims AS (
    SELECT runtime, session_id, arg_min(task_id, (happened_at, position)) AS task_id, count(DISTINCT task_id) AS tasks
    FROM session_events
    WHERE session_id IN (SELECT session_id FROM wanted) AND kind IN ('claim', 'close') AND task_id IS NOT NULL AND succeeded IS NOT false AND happened_at <= $now
    GROUP BY runtime, session_id
)

SELECT
    runtime, session_id, title, branch, task_id, tasks, started_at, parent_session_id IS NOT NULL AS is_subagent,
    coalesce(cron_job_id, nullif(profile, 'default')) AS job, project, person
FROM session_facts
SEMI JOIN wanted USING (runtime, session_id)
LEFT JOIN session_projects USING (runtime, session_id)
LEFT JOIN session_people USING (runtime, session_id)
LEFT JOIN branches USING (runtime, session_id)
LEFT JOIN claims USING (runtime, session_id)
LEFT JOIN (FROM session_titles WHERE $with_titles) USING (runtime, session_id)
