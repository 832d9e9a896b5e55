-- The steps of those of `runaway_candidates` that may have run away. Columns from `moment` on are those of `runaway_rule.Step`.
-- DuckDB can skip rows while reading them only by a key of one column, so they are first chosen by the id alone.
WITH own_calls AS MATERIALIZED (
    FROM model_calls WHERE session_id IN (SELECT session_id FROM runaway_candidates)
),

own_tool_calls AS MATERIALIZED (
    FROM tool_calls WHERE session_id IN (SELECT session_id FROM runaway_candidates)
),

-- The rest of a running total was spent at unknown times, so it is no part of any loop.
spending AS (
    SELECT
        runtime, root_id, session_id, called_at AS happened_at, 0 AS position, cost_usd IS NULL AS is_unpriced,
        coalesce(
            cost_usd::DOUBLE,
            $input_usd * input_tokens + $output_usd * output_tokens + $read_usd * cache_read_tokens + $write_usd * cache_write_tokens
        ) AS usd
    FROM own_calls JOIN runaway_candidates USING (runtime, session_id)
    WHERE called_at <= $now AND NOT starts_with(call_id, 'total:')
),

edited AS (
    SELECT DISTINCT runtime, session_id, tool_call_id, true AS has_edit FROM edits SEMI JOIN runaway_candidates USING (runtime, session_id)
),

-- A shell command is an edit only if it changed a file of the work, whatever became of the tests that it ran next.
-- hermes-telemetry records a successful terminal call as a failure, and state.db has the same calls.
tools AS (
    SELECT
        runtime, root_id, session_id, called_at AS happened_at, 1 AS position, tool_call_id, tool, arguments_hash,
        file_hash, argument_chars, result_chars, kind = 'poll' AS is_poll, kind = 'change' AS is_change,
        outcome = 'failed' AND NOT (source = 'hermes_telemetry' AND tool = 'terminal') AS failed,
        CASE
            WHEN outcome = 'refused' THEN NULL
            WHEN regexp_matches(tool, '(?i)bash|shell|command|terminal|^exec') THEN CASE WHEN has_edit THEN arguments_hash::VARCHAR END
            WHEN (has_edit OR kind = 'edit') AND outcome IS DISTINCT FROM 'failed' THEN coalesce(arguments_hash::VARCHAR, tool_call_id)
        END AS progress
    FROM own_tool_calls JOIN runaway_candidates USING (runtime, session_id) LEFT JOIN edited USING (runtime, session_id, tool_call_id)
    WHERE called_at <= $now
        AND NOT (source = 'hermes_telemetry' AND session_id IN (SELECT session_id FROM own_tool_calls WHERE source = 'hermes_state'))
),

events AS (
    SELECT
        runtime, root_id, session_id, happened_at, CASE WHEN kind = 'turn' THEN -1 ELSE 2 END AS position,
        CASE WHEN kind = 'turn' THEN coalesce(subject_hash, 0) END AS prompt,
        CASE WHEN kind <> 'turn' THEN concat_ws(':', kind, task_id, pr_number, coalesce(subject_hash::VARCHAR, commit_sha)) END AS progress
    FROM session_events JOIN runaway_candidates USING (runtime, session_id)
    WHERE happened_at <= $now AND (kind IN ('turn', 'pr') OR (kind IN ('commit', 'claim', 'release', 'close') AND succeeded))
),

steps AS MATERIALIZED (
    SELECT *, row_number() OVER in_order AS step, sum(usd) OVER in_order AS usd_so_far
    FROM (FROM spending UNION ALL BY NAME FROM tools UNION ALL BY NAME FROM events)
    WINDOW in_order AS (PARTITION BY runtime, root_id ORDER BY happened_at, position, tool_call_id, session_id ROWS UNBOUNDED PRECEDING)
),

-- The rest spares the rule those sessions that never spent enough between one progress and the next.
first_progress AS (
    SELECT runtime, root_id, min(step) AS step, 1 AS is_new FROM steps WHERE progress IS NOT NULL GROUP BY runtime, root_id, session_id, progress
),

stretches AS (
    SELECT *, count(is_new) OVER (PARTITION BY runtime, root_id, session_id ORDER BY step) AS stretch
    FROM (SELECT runtime, root_id, session_id, step, tool, prompt, usd, usd_so_far FROM steps)
    LEFT JOIN first_progress USING (runtime, root_id, step)
),

suspects AS (
    SELECT runtime, root_id
    FROM stretches
    GROUP BY runtime, root_id, session_id, stretch
    HAVING count(tool) + count(prompt) >= $least_calls
        AND max(usd_so_far) - min(coalesce(usd_so_far, 0) - coalesce(usd, 0)) >= $least_usd
)

SELECT
    runtime, root_id, coalesce(is_unpriced, false) AS is_unpriced,
    epoch(happened_at) AS moment, coalesce(usd, 0) AS usd, CASE WHEN session_id = root_id THEN '' ELSE session_id END AS agent,
    tool, arguments_hash, file_hash, coalesce(failed, false) AS failed, argument_chars, result_chars,
    coalesce(is_poll, false) AS is_poll, progress, prompt, coalesce(is_change, false) AS is_change
FROM steps SEMI JOIN suspects USING (runtime, root_id)
ORDER BY runtime, root_id, step
