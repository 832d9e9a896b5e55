-- The sessions that spent in the window, and their ancestors. They are numbered, since numbers join faster than ids.
CREATE OR REPLACE TABLE scratch.ledger_sessions AS
WITH RECURSIVE family AS (
    SELECT runtime, session_id, parent_session_id, cwd, started_at, profile, cron_job_id
    FROM session_facts WHERE last_at >= $start AND (runtime, session_id) IN (SELECT runtime, session_id FROM visits)
    UNION
    SELECT runtime, session_id, parent_session_id, cwd, started_at, profile, cron_job_id
    FROM session_facts SEMI JOIN (
        SELECT runtime, parent_session_id AS session_id FROM family
        WHERE parent_session_id IS NOT NULL AND (runtime, parent_session_id) NOT IN (SELECT runtime, session_id FROM visits)
    ) USING (runtime, session_id)
)
SELECT row_number() OVER () AS session, * FROM family;

-- A resumed session opens with lines from the one before it, which may hold its claim.
SET VARIABLE earliest = (
    SELECT least($start, min(started_at)) FROM sessions SEMI JOIN ledger_sessions USING (runtime, session_id)
);

-- Where each subagent's parent was working when it began.
CREATE OR REPLACE TABLE scratch.spawns AS
WITH pairs AS MATERIALIZED (
    SELECT child.session AS child, child.started_at AS called_at, parent.session, parent.runtime, parent.session_id,
        parent.cwd AS first_cwd
    FROM ledger_sessions AS child
    JOIN ledger_sessions AS parent ON parent.runtime = child.runtime AND parent.session_id = child.parent_session_id
),
parent_calls AS (
    SELECT session, called_at, cwd, branch
    FROM model_calls JOIN (SELECT DISTINCT runtime, session_id, session FROM pairs) USING (runtime, session_id)
    WHERE called_at >= getvariable('earliest')
)
SELECT child, session, pairs.called_at, coalesce(cwd, first_cwd) AS folder, branch
FROM pairs ASOF LEFT JOIN parent_calls USING (session, called_at);

-- These sessions' commands, and every session's closes since the first of them began. Releasing a task ends a claim as
-- a close does.
CREATE OR REPLACE TABLE scratch.commands AS
SELECT
    session, replace(kind, 'release', 'close') AS kind, events.kind = 'release' AS is_release, assignee,
    lower(task_id) AS lowered_id, pr_number, branch, happened_at, position,
    coalesce(called_at, happened_at) AS called_at, coalesce(events.cwd, ledger_sessions.cwd) AS folder
FROM session_events AS events LEFT JOIN ledger_sessions USING (runtime, session_id)
WHERE kind NOT IN ('interrupt', 'turn') AND succeeded IS NOT false AND happened_at < $now AND happened_at >= getvariable('earliest')
  AND (session IS NOT NULL OR events.kind IN ('close', 'release'))
  AND (kind <> 'pr' OR $github_repo = '' OR coalesce(lower(pr_repository), $github_repo) IN $github_names);

-- The turns of the sessions that claim or close. A turn lasts from one prompt to the next.
CREATE OR REPLACE TABLE scratch.turns AS
SELECT session, happened_at AS turn_from, lead(happened_at, 1, 'infinity'::TIMESTAMP) OVER (PARTITION BY session ORDER BY happened_at) AS turn_until
FROM (
    SELECT DISTINCT session, happened_at FROM session_events JOIN ledger_sessions USING (runtime, session_id)
    WHERE kind = 'turn' AND happened_at >= getvariable('earliest') AND session IN (SELECT session FROM commands WHERE kind IN ('claim', 'close'))
)
