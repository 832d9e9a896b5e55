-- The steps of each session that was active between $start and $end and may have run away, with its subagents' steps.
-- Columns from `moment` on are those of `runaway_rule.Step`.
WITH RECURSIVE subagents AS MATERIALIZED (
    SELECT child.runtime, child.session_id, child.parent_session_id
    FROM session_facts AS child
    SEMI JOIN session_facts AS parent ON parent.runtime = child.runtime AND parent.session_id = child.parent_session_id
    WHERE child.parent_session_id IS NOT NULL
),

active AS (
    SELECT runtime, session_id FROM session_facts
    WHERE last_at >= $start AND started_at <= $end AND {chosen}
      -- Most sessions are cheap and have no relatives, and need not be followed up and down.
      AND (cost_usd >= $least_usd OR unpriced_calls > 0 OR parent_session_id IS NOT NULL
           OR session_id IN (SELECT parent_session_id FROM subagents))
      -- hermes-telemetry records no arguments, sizes or prompts, so only its failures can make a loop.
      AND (runtime <> 'hermes' OR failed_tool_calls - doubtful_failures >= $least_calls
           OR session_id IN (SELECT session_id FROM sessions WHERE source = 'hermes_state'))
),

-- The depth limits stop a cycle of parents.
upwards AS (
    SELECT runtime, session_id, session_id AS ancestor_id, 0 AS distance FROM active
    UNION ALL
    SELECT below.runtime, below.session_id, own.parent_session_id, distance + 1
    FROM upwards AS below
    JOIN subagents AS own ON own.runtime = below.runtime AND own.session_id = below.ancestor_id
    WHERE distance < 20
),

downwards AS (
    SELECT DISTINCT runtime, arg_max(ancestor_id, distance) AS root_id, root_id AS session_id, 0 AS depth
    FROM upwards GROUP BY runtime, upwards.session_id
    UNION ALL
    SELECT above.runtime, root_id, child.session_id, depth + 1
    FROM downwards AS above
    JOIN subagents AS child ON child.runtime = above.runtime AND child.parent_session_id = above.session_id
    WHERE depth < 20
),

members AS MATERIALIZED (
    SELECT runtime, root_id, session_id
    FROM (SELECT DISTINCT runtime, root_id, session_id FROM downwards) JOIN session_facts USING (runtime, session_id)
    WINDOW family AS (PARTITION BY runtime, root_id)
    QUALIFY sum(cost_usd) OVER family >= $least_usd OR sum(unpriced_calls) OVER family > 0
),

-- The rest of a running total was spent at unknown times, so it is no part of any loop.
spending AS (
    SELECT
        runtime, root_id, session_id, called_at AS happened_at, 0 AS position, cost_usd IS NULL AS is_unpriced,
        coalesce(
            cost_usd::DOUBLE,
            $input_usd * input_tokens + $output_usd * output_tokens + $read_usd * cache_read_tokens + $write_usd * cache_write_tokens
        ) AS usd
    FROM model_calls JOIN members USING (runtime, session_id)
    WHERE called_at <= $now AND NOT starts_with(call_id, 'total:')
),

edited AS (
    SELECT DISTINCT runtime, session_id, tool_call_id, true AS has_edit FROM edits SEMI JOIN members USING (runtime, session_id)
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
    FROM tool_calls JOIN members USING (runtime, session_id) LEFT JOIN edited USING (runtime, session_id, tool_call_id)
    WHERE called_at <= $now
        AND NOT (source = 'hermes_telemetry' AND session_id IN (SELECT session_id FROM tool_calls WHERE source = 'hermes_state'))
),

events AS (
    SELECT
        runtime, root_id, session_id, happened_at, CASE WHEN kind = 'turn' THEN -1 ELSE 2 END AS position,
        CASE WHEN kind = 'turn' THEN coalesce(subject_hash, 0) END AS prompt,
        CASE WHEN kind <> 'turn' THEN concat_ws(':', kind, task_id, pr_number, coalesce(subject_hash::VARCHAR, commit_sha)) END AS progress
    FROM session_events JOIN members USING (runtime, session_id)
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
