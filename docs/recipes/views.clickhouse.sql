-- Views over every machine's export. Query the last three: `calls`, `spend` and `ledger`.
-- Put the export's folder for EXPORT, or use s3() in place of file(). Put your `timezone` for ZONE.
-- The columns are declared, so that one which an older export lacks reads as null.

CREATE OR REPLACE VIEW exported_calls AS
SELECT
    *, extract(_path, '.*/machine=([^/]+)/') AS machine,
    input_tokens + cache_read_tokens + cache_write_tokens + output_tokens AS tokens,
    -- A subagent's id begins with its parent's.
    if(runtime = 'hermes', session_id, splitByChar('/', session_id)[1]) AS family,
    toString((cwd, branch, model)) AS setting
FROM file('EXPORT/model_calls/*/*/data.parquet', Parquet, $$
    runtime String, source String, session_id String, call_id String, request_id Nullable(String), response_id Nullable(String),
    called_at DateTime64(6, 'UTC'), model Nullable(String), cwd Nullable(String), branch Nullable(String), is_sidechain Bool,
    calls Int64, input_tokens Int64, cache_read_tokens Int64, cache_write_tokens Int64, output_tokens Int64,
    cost_usd Nullable(Decimal(18, 9))$$);

CREATE OR REPLACE VIEW exported_labels AS
SELECT * EXCEPT (cwd, branch, model), extract(_path, '.*/machine=([^/]+)/') AS machine, toString((cwd, branch, model)) AS setting
FROM file('EXPORT/call_labels/*/*/data.parquet', Parquet, $$
    runtime String, session_id String, cwd Nullable(String), branch Nullable(String), model Nullable(String),
    first_at DateTime64(6, 'UTC'), last_at DateTime64(6, 'UTC'), session Nullable(String), project Nullable(String),
    person Nullable(String), outcome Nullable(String), reason Nullable(String), task_id Nullable(String), commit_sha Nullable(String)$$);

CREATE OR REPLACE VIEW exported_sessions AS
SELECT source, session_id, max(parent_session_id) AS parent_id, max(last_at) AS session_last_at
FROM file('EXPORT/sessions/*/*/data.parquet', Parquet, $$
    source String, session_id String, parent_session_id Nullable(String), last_at Nullable(DateTime64(6, 'UTC'))$$)
GROUP BY source, session_id;

-- Hermes' rows, and those that stand for the rest of a running total, have no id that two machines share.
-- Such a session comes whole from the machine that saw most of it.
CREATE OR REPLACE VIEW fullest_machines AS
SELECT runtime, family, argMax(machine, (seen_tokens, seen_calls, machine)) AS fullest_machine
FROM (
    SELECT runtime, family, machine, sum(tokens) AS seen_tokens, sum(calls) AS seen_calls,
        max(runtime = 'hermes' OR startsWith(call_id, 'total:')) AS lacks_ids
    FROM exported_calls
    GROUP BY runtime, family, machine
)
GROUP BY runtime, family
HAVING max(lacks_ids);

-- How far an agent's own record of each traced session goes, with its subagents'.
CREATE OR REPLACE VIEW recorded_sessions AS
SELECT
    arrayJoin([session_id, ifNull(parent_id, session_id)]) AS traced_id,
    toNullable(max(greatest(called_at, ifNull(session_last_at, called_at)))) + INTERVAL 1 MINUTE AS recorded_until,
    maxIfOrNull(called_at, startsWith(call_id, 'total:')) + INTERVAL 1 MINUTE AS totalled_until,
    minIf(response_id IS NOT NULL, calls > 0 AND NOT startsWith(call_id, 'total:')) AS has_response_ids,
    minIf(request_id IS NOT NULL, calls > 0 AND NOT startsWith(call_id, 'total:')) AS has_request_ids
FROM exported_calls LEFT JOIN exported_sessions USING (source, session_id)
WHERE source != 'otel' AND traced_id IN (SELECT session_id FROM exported_sessions WHERE source = 'otel')
GROUP BY traced_id;

-- OpenTelemetry's copies of calls that an agent recorded itself. Each machine has dropped those that it could see.
CREATE OR REPLACE VIEW traced_copies AS
WITH
    traced AS (SELECT session_id, call_id, called_at, request_id, response_id FROM exported_calls WHERE source = 'otel'),
    own AS (SELECT called_at AS own_at, request_id AS own_request, ifNull(response_id, call_id) AS own_response FROM exported_calls WHERE source != 'otel')
-- A gateway may give every response the same id, so the times must be near too.
SELECT call_id FROM own JOIN traced ON own_response = response_id WHERE abs(dateDiff('second', own_at, called_at)) < 3600
UNION ALL
SELECT call_id FROM own JOIN traced ON own_request = request_id
UNION ALL
SELECT call_id FROM traced JOIN recorded_sessions ON session_id = traced_id
WHERE called_at <= recorded_until
  AND (called_at <= totalled_until OR NOT (response_id IS NOT NULL AND has_response_ids OR request_id IS NOT NULL AND has_request_ids));

-- The rows that may count, with what tells one call from another.
CREATE OR REPLACE VIEW counted_copies AS
SELECT
    *,
    -- A copy on a side chain may carry a new request id, and some lines have none.
    minIf(request_id, NOT is_sidechain) OVER same_id AS main_request,
    if(is_sidechain AND max(NOT is_sidechain) OVER same_id, main_request, coalesce(request_id, main_request, min(request_id) OVER same_id)) AS request,
    multiIf(
        fullest_machine = machine, toString((session_id, row_number() OVER same_id)),
        -- A gateway may give every response the same id, and no request id.
        source = 'claude_code' AND request IS NULL AND min(response_id IS NOT NULL) OVER same_id, toString(called_at),
        ifNull(request, '')
    ) AS instance
FROM exported_calls LEFT JOIN fullest_machines USING (runtime, family)
WHERE (ifNull(fullest_machine, '') = '' OR fullest_machine = machine)
  AND (source != 'otel' OR call_id NOT IN (SELECT call_id FROM traced_copies))
WINDOW same_id AS (PARTITION BY source, call_id);

-- Each of them with its own machine's labels.
CREATE OR REPLACE VIEW labelled_copies AS
SELECT
    copies.*,
    if(
        copies.called_at <= last_at,
        (session, project, person, outcome, reason, task_id, commit_sha),
        (NULL, NULL, NULL, NULL, NULL, NULL, NULL)
    ) AS labels
FROM (SELECT * FROM counted_copies LEFT JOIN exported_sessions USING (source, session_id)) AS copies
ASOF LEFT JOIN exported_labels AS runs
    ON runs.machine = copies.machine AND runs.runtime = copies.runtime AND runs.session_id = copies.session_id
    AND runs.setting = copies.setting AND copies.called_at >= runs.first_at;

-- Each call once, with the largest usage seen. A copied call is credited to the session that ended first.
-- Where machines disagree about its outcome, the best news wins.
CREATE OR REPLACE VIEW calls AS
SELECT
    runtime AS agent, source, call_id, first_called_at AS called_at,
    toDate(first_called_at, 'ZONE') AS day, formatDateTime(first_called_at, '%Y-%m', 'ZONE') AS month,
    owner.1 AS session_id, if(owner.2 IN ('', 'HEAD'), NULL, owner.2) AS branch,
    owner.3.1 AS session, owner.3.2 AS project, owner.3.3 AS person,
    owner.3.4 AS outcome, owner.3.5 AS reason, owner.3.6 AS task_id, owner.3.7 AS commit_sha,
    nullIf(usage.1, '') AS model, usage.2 AS calls, usage.3 AS tokens, usage.4 AS cost_usd
FROM (
    SELECT
        runtime, source, call_id, min(called_at) AS first_called_at,
        argMin((session_id, branch, labels), (
            is_sidechain, called_at, session_last_at, session_id,
            -indexOf(['unattributed', 'abandoned', 'in_flight', 'shipped'], labels.4), labels.5 IS NOT DISTINCT FROM 'outside', machine
        )) AS owner,
        argMax((model, calls, tokens, cost_usd), (NOT is_sidechain, tokens, cost_usd IS NOT NULL, machine)) AS usage
    FROM labelled_copies
    GROUP BY runtime, source, call_id, instance
);

-- Sum these by any of their keys. A cost is null if none of its calls has a price.
CREATE OR REPLACE VIEW spend AS
SELECT
    day, month, model, project, person, agent, branch, session,
    sum(call.cost_usd) AS cost_usd, sum(call.tokens) AS tokens, sum(call.calls) AS calls,
    sumIf(call.calls, call.cost_usd IS NULL) AS unpriced_calls
FROM calls AS call
GROUP BY day, month, model, project, person, agent, branch, session;

-- The outcome is null, and not `unattributed`, for calls whose machines export no labels.
CREATE OR REPLACE VIEW ledger AS
SELECT
    day, month, project, outcome, reason, task_id, commit_sha,
    sum(call.cost_usd) AS cost_usd, sum(call.tokens) AS tokens, sum(call.calls) AS calls,
    sumIf(call.calls, call.cost_usd IS NULL) AS unpriced_calls
FROM calls AS call
GROUP BY day, month, project, outcome, reason, task_id, commit_sha;
