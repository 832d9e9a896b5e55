-- Each piece with its ticket, if it has no task, and with the outcome of its commit. Git decides that. GitHub adds what
-- a clone may not have fetched.
CREATE OR REPLACE TEMP TABLE judged AS
WITH tickets AS (
    SELECT unnest(from_json($tickets, '[{"name": "VARCHAR", "is_branch": "BOOLEAN", "ticket": "VARCHAR"}]'), recursive := true)
),

with_tickets AS (
    SELECT labelled.*, coalesce(by_subject.ticket, by_branch.ticket) AS ticket, by_subject.ticket IS NOT NULL AS is_in_subject
    FROM labelled
    LEFT JOIN (FROM tickets WHERE NOT is_branch) AS by_subject ON by_subject.name = subject
    LEFT JOIN (FROM tickets WHERE is_branch) AS by_branch ON by_branch.name = work_branch
)

SELECT
    with_tickets.* REPLACE (CASE WHEN task_id IS NULL AND evidence NOT IN ('outside', 'unknown_task') THEN ticket END AS ticket),
    CASE
        WHEN sha IS NULL OR git_outcome = 'shipped' THEN git_outcome
        WHEN pr_state = 'open' THEN 'in_flight'
        WHEN authored_at <= ended_at THEN CASE pr_state WHEN 'merged' THEN 'shipped' ELSE 'abandoned' END
        ELSE git_outcome
    END AS commit_outcome
FROM with_tickets LEFT JOIN (FROM ledger_pulls WHERE is_from_github) ON number = pr_number;

-- A ticket has no record of its own, so its title is the branch or the subject that names it.
INSERT INTO ledger_tasks BY NAME
SELECT
    ticket AS id, lower(ticket) AS lowered_id,
    arg_min(CASE WHEN is_in_subject THEN subject ELSE work_branch END, (is_in_subject, first_at, piece)) AS title,
    true AS is_ticket, false AS is_epic, true AS is_work, []::VARCHAR[] AS parents
FROM judged WHERE ticket IS NOT NULL GROUP BY ticket;

CREATE OR REPLACE TEMP TABLE task_outcomes AS
WITH pulled AS (
    SELECT
        task_id AS id, bool_or(pr_state = 'merged') AS has_merged, bool_and(pr_state IS NOT DISTINCT FROM 'closed') AS has_only_closed,
        CASE WHEN count(pr_state) = 1 THEN min(number) FILTER (pr_state IS NOT NULL) END AS only_pr
    FROM pull_tasks LEFT JOIN ledger_pulls USING (number)
    GROUP BY task_id
),

-- The commits of a claim count even if the calls that led to them are outside the window.
commits AS (
    SELECT coalesce(task_id, ticket) AS id, commit_outcome FROM judged
    UNION ALL
    SELECT task_id, git_outcome
    FROM claims JOIN stretches USING (session) JOIN made_commits USING (made_sha)
    WHERE authored_at >= claims.from_at AND authored_at < claims.until_at AND stretch NOT IN (SELECT stretch FROM judged WHERE sha IS NOT NULL)
),

committed AS (
    SELECT id, bool_or(commit_outcome = 'shipped') AS has_landed, bool_or(commit_outcome = 'in_flight') AS has_in_flight
    FROM commits WHERE commit_outcome IS NOT NULL GROUP BY id
)

SELECT
    id AS task_id, agent AS task_agent, only_pr,
    CASE
        WHEN is_ticket THEN CASE
            WHEN has_in_flight THEN 'in_flight' WHEN has_landed THEN 'shipped' WHEN NOT has_landed THEN 'abandoned' ELSE 'unattributed'
        END
        WHEN has_merged OR ending = 'completed' AND has_landed IS NOT false THEN 'shipped'
        WHEN ending = 'completed' AND has_in_flight THEN 'in_flight'
        WHEN ending IS NOT NULL OR has_only_closed AND has_landed IS NOT true OR NOT (has_landed OR has_in_flight) THEN 'abandoned'
        ELSE 'in_flight'
    END AS task_outcome
FROM ledger_tasks LEFT JOIN pulled USING (id) LEFT JOIN committed USING (id);

-- Every piece of the window's spend, once, with what it was for and how that ended. `evidence` says how its task or
-- pull request is known, `commit_evidence` how its commit is, and `reason` why it has no outcome.
CREATE OR REPLACE TEMP TABLE entries AS
WITH with_tasks AS (
    SELECT
        judged.* REPLACE (coalesce(judged.task_id, ticket) AS task_id, coalesce(pr_number, only_pr) AS pr_number),
        task_agent, task_outcome
    FROM judged LEFT JOIN task_outcomes ON task_outcomes.task_id = coalesce(judged.task_id, ticket)
),

with_outcomes AS (
    SELECT
        with_tasks.*, pr_state,
        coalesce(
            commit_outcome,
            CASE WHEN ticket IS NULL THEN task_outcome END,
            CASE pr_state WHEN 'merged' THEN 'shipped' WHEN 'closed' THEN 'abandoned' WHEN 'open' THEN 'in_flight' END,
            'unattributed'
        ) AS outcome
    FROM with_tasks LEFT JOIN ledger_pulls ON number = pr_number
)

SELECT
    piece, session, folder, branch, model, first_at, last_at, calls, tokens, cost_usd, unpriced_calls, is_estimate,
    task_id, task_agent, task_outcome, pr_number, pr_state, sha, subject, authored_at, landed_at, stretch_from, commit_repo, commit_outcome, outcome,
    CASE WHEN sha IS NOT NULL THEN commit_evidence END AS commit_evidence,
    CASE
        WHEN ticket IS NOT NULL THEN CASE WHEN is_in_subject THEN 'subject' ELSE 'branch' END
        WHEN task_id IS NOT NULL THEN evidence
        WHEN pr_state IS NOT NULL THEN 'pr'
    END AS evidence,
    CASE
        WHEN outcome <> 'unattributed' THEN NULL
        WHEN sha IS NOT NULL THEN 'landing_unknown'
        WHEN with_outcomes.evidence IN ('outside', 'unknown_task') THEN with_outcomes.evidence
        WHEN stretch IN (FROM coordination) THEN 'coordination'
        WHEN with_outcomes.evidence = 'ambiguous' THEN 'ambiguous'
        WHEN with_outcomes.evidence IN ('pr', 'parent') THEN 'pr_state_unknown'
        WHEN with_outcomes.commit_evidence <> 'no_evidence' THEN with_outcomes.commit_evidence
        ELSE with_outcomes.evidence
    END AS reason,
    coalesce(profile, cron_job_id, task_agent, runtime) AS agent
FROM with_outcomes JOIN ledger_sessions USING (session)
WHERE $profile::VARCHAR IS NULL OR profile = $profile;

-- When each task got a commit. A command that commits ends a piece, so it belongs to the task of the piece that holds
-- its call. It is all that is known where git is not read.
CREATE OR REPLACE TEMP VIEW task_commits AS
SELECT task_id, min(authored_at) AS happened_at, sha FROM entries WHERE task_id IS NOT NULL AND sha IS NOT NULL GROUP BY task_id, sha
UNION
SELECT entries.task_id, happened_at, NULL
FROM task_commands JOIN entries USING (session)
WHERE kind = 'commit' AND called_at = last_at AND entries.task_id IS NOT NULL AND sha IS NULL
