-- An agent's own record and its OpenTelemetry spans describe the same calls, and the record wins. The spans stay, and
-- whatever is derived from them again is dropped again. Only calls from `$since` on are compared.
CREATE OR REPLACE TEMP TABLE traced AS
SELECT
    session_id, call_id, called_at, model, response_id, request_id, input_tokens, output_tokens,
    input_tokens + cache_read_tokens + cache_write_tokens AS prompt,
    -- A span that names no session gets its trace as one.
    coalesce(response_id, request_id) IS NULL AND starts_with(call_id, session_id || ':') AS is_anonymous
FROM model_calls
WHERE source = 'otel' AND called_at >= $since;

-- The traced sessions that an agent has recorded itself, with its subagents, and how far that record goes.
CREATE OR REPLACE TEMP TABLE recorded AS
WITH members AS (
    SELECT source, session_id AS member_id, last_at, unnest([session_id, parent_session_id]) AS traced_id FROM sessions WHERE source <> 'otel'
)
SELECT
    traced_id AS session_id,
    max(greatest(last_at, called_at)) + INTERVAL 1 MINUTE AS recorded_until,
    max(called_at) FILTER (starts_with(call_id, 'total:')) + INTERVAL 1 MINUTE AS totalled_until,
    bool_and(response_id IS NOT NULL) FILTER (calls > 0 AND NOT starts_with(call_id, 'total:')) AS has_response_ids,
    bool_and(request_id IS NOT NULL) FILTER (calls > 0 AND NOT starts_with(call_id, 'total:')) AS has_request_ids
FROM members
JOIN model_calls AS call ON call.source = members.source AND call.session_id = member_id
WHERE traced_id IN (SELECT session_id FROM sessions WHERE source = 'otel')
GROUP BY traced_id;

-- 0.1.0 stored spans without ids, so they are matched by tokens and time. A recorded call stands for one span only, and
-- a span that was dropped before keeps the call that it took.
CREATE OR REPLACE TEMP TABLE matched AS
WITH spans AS (
    SELECT session_id, call_id, called_at, model, prompt, output_tokens, false AS was_dropped FROM traced WHERE is_anonymous
    UNION ALL
    SELECT
        session_id, trace_id || ':' || span_id, started_at, model,
        coalesce(input_tokens, 0) + cache_read_tokens + cache_write_tokens, output_tokens, true
    FROM otel_spans
    WHERE session_id = trace_id AND role IN ('call', 'agent') AND coalesce(response_id, request_id) IS NULL
      AND started_at >= $since - INTERVAL 10 MINUTE
      AND trace_id || ':' || span_id NOT IN (SELECT call_id FROM model_calls WHERE source = 'otel')
      AND NOT EXISTS (
          FROM otel_spans AS child
          WHERE child.trace_id = otel_spans.trace_id AND child.parent_span_id = otel_spans.span_id AND child.output_tokens > 0
      )
),

-- Spans with equal tokens that follow each other closely compete for the same calls.
series AS (
    SELECT *, max(series_start) OVER (PARTITION BY prompt, output_tokens ORDER BY called_at) AS series_at
    FROM (
        SELECT *, CASE
            WHEN coalesce(epoch(called_at - lag(called_at) OVER (PARTITION BY prompt, output_tokens ORDER BY called_at)) >= 600, true)
            THEN called_at
        END AS series_start
        FROM spans
        WHERE output_tokens > 0 AND prompt > 0
    )
),

pairs AS (
    SELECT
        span.*, (span.prompt, span.output_tokens, series_at) AS series, own.rowid AS own_row, totalled_until,
        abs(epoch(own.called_at - span.called_at)) AS seconds_apart
    FROM series AS span
    JOIN model_calls AS own ON own.output_tokens = span.output_tokens AND abs(epoch(own.called_at - span.called_at)) < 600
    LEFT JOIN (
        SELECT source, session_id, max(counted_at) + INTERVAL 1 MINUTE AS totalled_until FROM running_totals GROUP BY source, session_id
    ) AS totalled ON totalled.source = own.source AND totalled.session_id = own.session_id
    WHERE own.source <> 'otel' AND own.called_at >= $since
      AND span.prompt IN (own.input_tokens + own.cache_read_tokens + own.cache_write_tokens, own.input_tokens)
      AND coalesce(starts_with(own.model, split_part(span.model, '[', 1)), true)
),

places AS (
    SELECT series, count(*) AS recorded_calls
    FROM (SELECT arg_min(series, (seconds_apart, call_id)) AS series FROM pairs GROUP BY own_row)
    GROUP BY series
)

SELECT session_id, call_id, totalled_until
FROM (
    SELECT series, session_id, call_id, was_dropped, min(seconds_apart) AS seconds_apart, max(totalled_until) AS totalled_until
    FROM pairs
    GROUP BY series, session_id, call_id, was_dropped
)
JOIN places USING (series)
QUALIFY row_number() OVER (PARTITION BY series ORDER BY NOT was_dropped, seconds_apart, call_id) <= recorded_calls;

CREATE OR REPLACE TEMP TABLE traced_copies AS
WITH own AS NOT MATERIALIZED (
    FROM model_calls WHERE source <> 'otel' AND called_at >= $since - INTERVAL 1 HOUR
)

-- A gateway may give every response the same id, so the times must be near too.
SELECT session_id, call_id
FROM traced
SEMI JOIN own ON traced.response_id = coalesce(own.response_id, own.call_id) AND abs(epoch(own.called_at - traced.called_at)) < 3600

UNION

SELECT session_id, call_id FROM traced SEMI JOIN own USING (request_id)

UNION

-- In a recorded session, a call stays only if its id shows that the record lacks it, and no total has it either.
SELECT session_id, call_id
FROM traced
JOIN recorded USING (session_id)
WHERE called_at <= recorded_until
  AND (called_at <= totalled_until OR (response_id IS NOT NULL AND has_response_ids OR request_id IS NOT NULL AND has_request_ids) IS NOT TRUE)

UNION

-- A trace without ids is known by one matched call. Of its other calls, one that names its model may be missing from
-- the record, and stays until a total has it.
SELECT session_id, call_id
FROM traced
JOIN (
    SELECT session_id, list(call_id) AS matched_ids, max(totalled_until) AS totalled_until FROM matched GROUP BY session_id
) USING (session_id)
WHERE is_anonymous AND (list_contains(matched_ids, call_id) OR model IS NULL OR prompt = 0 OR called_at <= totalled_until);

DELETE FROM model_calls WHERE source = 'otel' AND call_id IN (SELECT call_id FROM traced_copies);

CREATE OR REPLACE TEMP TABLE overlapping AS
SELECT session_id, recorded_until, session_id IN (SELECT session_id FROM model_calls WHERE source = 'otel') AS has_calls
FROM recorded FULL JOIN (SELECT DISTINCT session_id FROM traced_copies) USING (session_id);

DELETE FROM tool_calls USING overlapping
WHERE source = 'otel' AND tool_calls.session_id = overlapping.session_id AND coalesce(called_at <= recorded_until, NOT has_calls);

DELETE FROM sessions
WHERE source = 'otel' AND session_id IN (SELECT session_id FROM overlapping WHERE NOT has_calls)
  AND session_id NOT IN (SELECT session_id FROM tool_calls WHERE source = 'otel');

INSERT INTO changed_sessions SELECT 'otel', session_id FROM overlapping;
