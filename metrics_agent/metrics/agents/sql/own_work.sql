-- An agent's sessions are those that ran under one of its names, and those that spent on its tasks in the window.
CREATE OR REPLACE TEMP TABLE own_entries AS
SELECT entries.*, runtime, session_id
FROM entries JOIN ledger_sessions USING (session)
WHERE task_agent = $name OR task_id IN (SELECT id FROM shared_tasks)
   OR list_contains($profiles::VARCHAR[], profile) OR list_contains($cron_jobs::VARCHAR[], cron_job_id)
   OR list_contains($runtimes::VARCHAR[], runtime);

CREATE OR REPLACE TEMP TABLE own_sessions AS
SELECT
    runtime, session_id, started_at, last_at, has_ended, status, model, api_calls, tool_calls, cost_usd,
    list_contains($profiles::VARCHAR[], profile) OR list_contains($cron_jobs::VARCHAR[], cron_job_id)
        OR list_contains($runtimes::VARCHAR[], runtime) AS has_agent_name
FROM session_facts
WHERE started_at <= $now AND ($profile::VARCHAR IS NULL OR profile = $profile)
  AND (has_agent_name OR (runtime, session_id) IN (SELECT runtime, session_id FROM own_entries))
