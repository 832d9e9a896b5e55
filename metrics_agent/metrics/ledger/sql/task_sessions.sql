-- Each branch and folder is searched once, and not once for each call.
CREATE OR REPLACE TEMP TABLE work_places AS
SELECT DISTINCT branch AS name FROM model_calls UNION SELECT DISTINCT cwd FROM model_calls UNION SELECT DISTINCT cwd FROM session_facts;

-- The sessions that show any sign of a task in `task_family`. Each kind of evidence for a task needs a line here.
-- A session too many costs only time, since the ledger's rules still decide.
CREATE OR REPLACE TABLE scratch.task_sessions AS
WITH pulls AS (
    SELECT number, head_branch FROM pull_tasks LEFT JOIN ledger_pulls USING (number) WHERE task_id IN (SELECT id FROM task_family)
),

named_places AS (
    FROM work_places WHERE regexp_matches(lower(name), $names_task)
),

named_commits AS (
    SELECT sha FROM git_commits WHERE regexp_matches(lower(subject), $names_task)
),

commits AS (
    FROM named_commits UNION SELECT sha FROM commit_outcomes WHERE current_sha IN (FROM named_commits)
)

-- A claim or a close.
SELECT session_id FROM session_events WHERE regexp_matches(lower(task_id), $names_task)
-- A worktree, a branch, or a pull request.
UNION SELECT session_id FROM model_calls WHERE cwd IN (FROM named_places)
UNION SELECT session_id FROM session_facts WHERE cwd IN (FROM named_places)
UNION SELECT session_id FROM model_calls WHERE branch IN (FROM named_places UNION SELECT head_branch FROM pulls)
UNION SELECT session_id FROM session_events WHERE pr_number IN (SELECT number FROM pulls)
-- A commit's subject.
UNION SELECT session_id FROM commit_links WHERE sha IN (FROM commits)
-- An assignment, which a subagent may also take from its parent when it begins.
UNION SELECT session_id FROM model_calls WHERE called_at BETWEEN $held_from AND $held_until
UNION SELECT session_id FROM session_facts WHERE started_at BETWEEN $held_from AND $held_until
