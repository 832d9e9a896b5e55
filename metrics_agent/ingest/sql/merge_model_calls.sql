-- A call counts once, however many lines and files repeat it, and in whatever order they are read.
-- Finding the rows first spares unpacking every column of every stored call.
CREATE OR REPLACE TEMP TABLE known AS
FROM model_calls WHERE rowid IN (SELECT rowid FROM model_calls WHERE source = $source AND call_id IN (SELECT call_id FROM staged));

CREATE OR REPLACE TEMP VIEW copies AS
SELECT *, input_tokens + cache_read_tokens + cache_write_tokens AS prompt
FROM (
    SELECT * EXCLUDE (runtime, source, cost_usd, cost_basis), false AS is_new,
        CASE WHEN cost_basis = 'reported' THEN cost_usd::DOUBLE END AS reported_cost_usd
    FROM known
    UNION ALL BY NAME
    SELECT *, true AS is_new FROM staged
);

-- The ids that come more than once.
CREATE OR REPLACE TEMP TABLE repeated AS
SELECT
    call_id, min(request_id) FILTER (NOT is_sidechain) AS main_request, min(request_id) AS any_request,
    bool_or(NOT is_sidechain) AS is_on_main,
    min(session_id) <> max(session_id) OR count(seen_in_sessions) > 0 AS is_in_several_sessions,
    $reuses_call_ids AND any_request IS NULL AND count(response_id) > 0 AS may_be_several_calls
FROM copies
GROUP BY call_id
HAVING count(*) > 1;

-- A gateway may give every response the same id, and no request id. A response is then known by its time, which a copy
-- keeps, and by the size of its prompt. Its first line may lack that size.
CREATE OR REPLACE TEMP TABLE responses AS
WITH lines AS (
    SELECT DISTINCT
        call_id, session_id, called_at, prompt, is_sidechain, response_id IS NULL AS is_legacy,
        max(prompt) OVER (PARTITION BY call_id, session_id, called_at, is_sidechain, response_id IS NULL) AS response_prompt
    FROM copies
    WHERE call_id IN (SELECT call_id FROM repeated WHERE may_be_several_calls)
)

-- A side chain's copy has a time of its own. So has a row that 0.1.0 stored, which merged all that share the id.
-- Each joins the nearest response with its prompt.
SELECT
    line.call_id, line.session_id, line.called_at, line.prompt, line.is_sidechain, line.is_legacy, line.response_prompt,
    coalesce(arg_min(other.called_at, (
        other.is_sidechain, CASE WHEN NOT other.is_sidechain THEN abs(epoch_us(other.called_at) - epoch_us(line.called_at)) END, other.called_at
    )), line.called_at) AS response_at
FROM lines AS line
LEFT JOIN (FROM lines WHERE NOT is_legacy) AS other
    ON other.call_id = line.call_id AND other.response_prompt = line.response_prompt
    AND (line.is_legacy OR line.is_sidechain AND (NOT other.is_sidechain OR other.session_id = line.session_id))
GROUP BY line.call_id, line.session_id, line.called_at, line.prompt, line.is_sidechain, line.is_legacy, line.response_prompt;

CREATE OR REPLACE TEMP TABLE merged AS
WITH keyed AS (
    SELECT
        -- Two requests on the main chain are two calls. A copy on a side chain may carry a new request id, and some
        -- lines have none.
        copies.* REPLACE (
            CASE WHEN copies.is_sidechain AND is_on_main THEN main_request ELSE coalesce(request_id, main_request, any_request) END
                AS request_id
        ),
        response_at,
        response_prompt,
        coalesce(is_legacy, false) AS is_legacy,
        CASE WHEN is_in_several_sessions THEN coalesce(seen_in_sessions, [copies.session_id]) END AS holders,
        session_last_at
    FROM copies
    JOIN repeated USING (call_id)
    LEFT JOIN responses
        ON responses.call_id = copies.call_id AND responses.session_id = copies.session_id AND responses.called_at = copies.called_at
        AND responses.prompt = copies.prompt AND responses.is_sidechain = copies.is_sidechain AND is_legacy = (response_id IS NULL)
    LEFT JOIN (SELECT session_id AS id, last_at AS session_last_at FROM sessions WHERE source = $source) ON id = copies.session_id
)

-- Keep the largest usage seen. A copied call keeps its time, so it is credited to the session that ended first.
SELECT
    call_id,
    request_id,
    coalesce(response_at, min(called_at)) AS called_at,
    max(COLUMNS(['response_id', 'service_tier', 'region'])),
    list_sort(list_distinct(flatten(list(holders) FILTER (holders IS NOT NULL AND NOT is_legacy)))) AS seen_in_sessions,
    unnest(arg_min(
        struct_pack(session_id, cwd, branch, is_sidechain),
        (is_legacy, is_sidechain, called_at, session_last_at, session_id, NOT is_new, cwd, branch)
    )),
    unnest(arg_max(
        struct_pack(
            model, provider, calls, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cache_write_1h_tokens,
            web_searches, is_fast, output_is_partial, is_approximate, reported_cost_usd
        ),
        (NOT is_sidechain, prompt + output_tokens, NOT output_is_partial, web_searches, model IS NOT NULL, is_new, model)
    ))
FROM keyed
GROUP BY call_id, request_id, response_at, response_prompt;

DELETE FROM model_calls WHERE source = $source AND call_id IN (SELECT call_id FROM known);

INSERT INTO model_calls BY NAME
SELECT $runtime AS runtime, $source AS source, * EXCLUDE (reported_cost_usd), reported_cost_usd AS cost_usd,
    CASE WHEN reported_cost_usd IS NOT NULL THEN 'reported' END AS cost_basis
FROM (
    SELECT * REPLACE (CASE WHEN len(seen_in_sessions) > 1 THEN seen_in_sessions END AS seen_in_sessions) FROM merged
    UNION ALL BY NAME
    FROM staged ANTI JOIN repeated USING (call_id)
)
ORDER BY called_at;

INSERT INTO changed_sessions
SELECT $runtime, session_id
FROM (SELECT session_id FROM staged UNION SELECT unnest(coalesce(seen_in_sessions, [session_id])) FROM known);

DROP VIEW copies;
