-- A piece is a run of a session's calls for which all evidence is the same. Each spawn is a piece that costs nothing.
CREATE OR REPLACE TEMP TABLE pieces AS
WITH cuts AS (
    SELECT session, list(cut_at) AS cuts
    FROM (
        SELECT session, unnest([from_at, until_at]) AS cut_at FROM claims
        UNION SELECT session, unnest([from_at, linked_at, until_at]) FROM links
        UNION SELECT session, called_at + INTERVAL 1 MICROSECOND FROM marks WHERE kind IN ('close', 'commit')
    )
    WHERE isfinite(cut_at)
    GROUP BY session
),

reused_branches AS (
    SELECT head_branch AS branch, list(ended_at) AS ends FROM ledger_pulls GROUP BY head_branch HAVING count(*) > 1
),

calls AS NOT MATERIALIZED (
    SELECT
        session, called_at, coalesce(call.cwd, owner.cwd) AS folder, branch, model, calls, cost_usd, cost_basis,
        input_tokens + cache_read_tokens + cache_write_tokens + output_tokens AS tokens,
        coalesce(len([cut FOR cut IN cuts IF cut <= called_at]), 0) + coalesce(len([cut FOR cut IN ends IF cut < called_at]), 0) AS part,
        NULL::BIGINT AS child
    FROM model_calls AS call
    JOIN (FROM ledger_sessions LEFT JOIN cuts USING (session)) AS owner USING (runtime, session_id)
    LEFT JOIN reused_branches USING (branch)
    WHERE called_at >= $start AND called_at < $end
    UNION ALL BY NAME
    FROM spawns
),

assigned AS (
    SELECT *, NULL AS assigned_task FROM calls WHERE NOT $has_assignees OR folder IS NULL OR folder NOT IN (SELECT folder FROM folder_assignees)
    UNION ALL
    SELECT own.* EXCLUDE (assignee), task_id
    FROM (FROM calls JOIN folder_assignees USING (folder) WHERE $has_assignees) AS own
    ASOF LEFT JOIN assignments ON assignments.assignee = own.assignee AND own.called_at >= from_at
)

SELECT
    row_number() OVER () AS piece, session, child, folder, branch, model, assigned_task,
    min(called_at) AS first_at, max(called_at) AS last_at,
    sum(calls)::BIGINT AS calls, sum(tokens)::BIGINT AS tokens, sum(cost_usd)::DECIMAL(18, 9) AS cost_usd,
    sum(CASE WHEN cost_usd IS NULL THEN calls ELSE 0 END)::BIGINT AS unpriced_calls,
    bool_or(cost_basis <> 'reported' AND cost_usd > 0) AS is_estimate
FROM assigned
GROUP BY session, child, part, folder, branch, model, assigned_task
