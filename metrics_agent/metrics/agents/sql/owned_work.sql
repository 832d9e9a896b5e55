-- What own_work.sql selects for one agent, for all of them at once, and only in the window.
CREATE OR REPLACE TEMP TABLE named_sessions AS
WITH names AS (
    SELECT runtime, session_id, unnest([profile, cron_job_id, runtime]) AS name, unnest(['profile', 'cron_job', 'runtime']) AS kind
    FROM session_facts
    WHERE last_at >= $start AND started_at < $end
)

SELECT DISTINCT owner, runtime, session_id FROM names JOIN agent_members USING (kind, name);

-- The union counts a call once for an agent that has it under several names.
CREATE OR REPLACE TEMP TABLE owned_spend AS
WITH spent AS MATERIALIZED (
    SELECT runtime, session_id, task_id, task_agent, sum(COLUMNS(['cost_usd', 'tokens', 'calls', 'unpriced_calls']))
    FROM entries JOIN ledger_sessions USING (session)
    GROUP BY runtime, session_id, task_id, task_agent
)

SELECT task_agent AS owner, spent.* FROM spent WHERE task_agent IS NOT NULL
UNION
SELECT owner, spent.* FROM spent JOIN shared_tasks ON id = task_id
UNION
SELECT owner, spent.* FROM spent JOIN named_sessions USING (runtime, session_id)
