-- A piece is a run of a session's calls for which all evidence is the same. Each spawn of a subagent is a piece that costs nothing.
CREATE OR REPLACE TEMP TABLE pieces AS
-- The moments at which the evidence for a call may change: in its session, and on a branch of several pull requests.
WITH session_cuts AS (
    FROM (
        SELECT session, unnest([from_at, until_at]) AS session_cut FROM claims
        UNION SELECT session, unnest([from_at, linked_at, until_at]) FROM links
        UNION SELECT session, unnest([from_at, until_at]) FROM turn_spans
        UNION SELECT session, unnest([from_at, until_at]) FROM stretches
        UNION SELECT session, called_at + INTERVAL 1 MICROSECOND FROM task_commands WHERE kind IN ('close', 'commit')
    )
    WHERE isfinite(session_cut)
),

branch_cuts AS (
    SELECT head_branch AS branch, ended_at + INTERVAL 1 MICROSECOND AS branch_cut
    FROM ledger_pulls QUALIFY count(*) OVER (PARTITION BY head_branch) > 1
),

in_window AS NOT MATERIALIZED (
    SELECT
        session, called_at, coalesce(call.cwd, owner.cwd) AS folder, branch, model, calls, cost_usd, cost_basis,
        input_tokens + cache_read_tokens + cache_write_tokens + output_tokens AS tokens
    FROM model_calls AS call JOIN ledger_sessions AS owner USING (runtime, session_id)
    WHERE called_at >= $start AND called_at < $end
),

-- How many cuts lie before each call. Sorting calls and cuts together is about three times as fast as an ASOF join.
session_parts AS (
    SELECT session, called_at, count(session_cut) OVER (PARTITION BY session ORDER BY coalesce(called_at, session_cut)) AS session_part
    FROM (SELECT DISTINCT session, called_at FROM in_window SEMI JOIN session_cuts USING (session) UNION ALL BY NAME FROM session_cuts)
),

branch_parts AS (
    SELECT branch, called_at, count(branch_cut) OVER (PARTITION BY branch ORDER BY coalesce(called_at, branch_cut)) AS branch_part
    FROM (SELECT DISTINCT branch, called_at FROM in_window SEMI JOIN branch_cuts USING (branch) UNION ALL BY NAME FROM branch_cuts)
),

calls AS NOT MATERIALIZED (
    SELECT *, NULL::BIGINT AS child
    FROM in_window LEFT JOIN session_parts USING (session, called_at) LEFT JOIN branch_parts USING (branch, called_at)
    UNION ALL BY NAME
    FROM spawns
),

assigned AS (
    SELECT *, NULL AS assigned_task, NULL AS assigned_at FROM calls WHERE NOT $has_assignees OR folder IS NULL OR folder NOT IN (SELECT folder FROM folder_assignees)
    UNION ALL
    SELECT own.* EXCLUDE (assignee), task_id, from_at
    FROM (FROM calls JOIN folder_assignees USING (folder) WHERE $has_assignees) AS own
    ASOF LEFT JOIN assignments ON assignments.assignee = own.assignee AND own.called_at >= from_at
),

summed AS (
    SELECT
        session, child, folder, branch, model, assigned_task, min(called_at) AS first_at, max(called_at) AS last_at,
        sum(calls)::BIGINT AS calls, sum(tokens)::BIGINT AS tokens, sum(cost_usd)::DECIMAL(18, 9) AS cost_usd,
        sum(CASE WHEN cost_usd IS NULL THEN calls ELSE 0 END)::BIGINT AS unpriced_calls,
        bool_or(cost_basis <> 'reported' AND cost_usd > 0) AS is_estimate
    FROM assigned
    GROUP BY session, child, session_part, branch_part, folder, branch, model, assigned_task, assigned_at
)

SELECT row_number() OVER () AS piece, summed.*, stretch, from_at AS stretch_from, made_sha, commit_repo, commit_evidence
FROM summed LEFT JOIN stretches ON stretches.session = summed.session AND first_at >= from_at AND first_at < until_at
