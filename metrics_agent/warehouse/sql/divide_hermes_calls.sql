-- An increase stands for many calls, and has the time of the last. It is divided at the edits and commits in it, so that
-- each commit gets its share. A step, which is a prompt or a request for tools, is taken to be one call.
CREATE OR REPLACE TEMP TABLE divided AS
WITH wholes AS MATERIALIZED (
    SELECT call.rowid AS call_row, call.*, usage_key, coalesce(booked_before, '-infinity') AS booked_before
    FROM model_calls AS call
    JOIN increases ON increases.session_id = call.session_id AND call_id = usage_key || '@' || booked_at
    WHERE source = 'hermes_state' AND call.calls > 1 AND NOT is_auxiliary
),

steps AS (
    SELECT session_id, step_at, bool_or(is_cut) AS is_cut
    FROM (
        SELECT session_id, called_at AS step_at, kind = 'edit' AS is_cut FROM tool_calls WHERE source = 'hermes_state'
        UNION ALL
        SELECT session_id, happened_at, kind = 'commit' FROM session_events WHERE source = 'hermes_state' AND kind IN ('turn', 'commit')
    )
    SEMI JOIN wholes USING (session_id)
    GROUP BY session_id, step_at
),

cuts AS MATERIALIZED (
    SELECT call_row, step_at AS cut_at, calls * row_number() OVER (own ORDER BY step_at) // count(*) OVER own AS calls_so_far
    FROM wholes JOIN steps USING (session_id)
    WHERE step_at > booked_before AND step_at < called_at
    WINDOW own AS (PARTITION BY call_row)
    QUALIFY is_cut
),

-- Each part has at least one call, and the last keeps the increase's own time.
ends AS (
    SELECT call_row, min(cut_at) AS cut_at, least(calls_so_far, calls - 1) AS until_call
    FROM cuts JOIN wholes USING (call_row) WHERE calls_so_far > 0
    GROUP BY call_row, until_call
    UNION ALL
    SELECT call_row, called_at, calls FROM wholes SEMI JOIN cuts USING (call_row)
)

SELECT *, lag(until_call, 1, 0) OVER (PARTITION BY call_row ORDER BY until_call) AS from_call FROM ends JOIN wholes USING (call_row);

DELETE FROM model_calls WHERE rowid IN (SELECT call_row FROM divided);

CREATE OR REPLACE TEMP MACRO part_of(total, from_call, until_call, calls) AS
total::HUGEINT * until_call // calls - total::HUGEINT * from_call // calls;

INSERT INTO model_calls BY NAME
SELECT * EXCLUDE (call_row, usage_key, booked_before, cut_at, from_call, until_call) REPLACE (
    usage_key || '@' || cut_at AS call_id, cut_at AS called_at, true AS is_approximate, until_call - from_call AS calls,
    part_of(input_tokens, from_call, until_call, calls) AS input_tokens,
    part_of(output_tokens, from_call, until_call, calls) AS output_tokens,
    part_of(cache_read_tokens, from_call, until_call, calls) AS cache_read_tokens,
    part_of(cache_write_tokens, from_call, until_call, calls) AS cache_write_tokens,
    part_of(cost_usd::DOUBLE * 1e9, from_call, until_call, calls) / 1e9 AS cost_usd
)
FROM divided
