-- One row for each session in `wanted`, from what had happened before the cutoff. Columns are those of `session_facts`.
WITH RECURSIVE calls AS NOT MATERIALIZED (
    FROM model_calls SEMI JOIN wanted USING (runtime, session_id) WHERE called_at < $cutoff
),

-- hermes-telemetry records a successful terminal call as a failure, so state.db's record of tools is preferred.
better_recorded AS (
    SELECT DISTINCT session_id FROM tool_calls WHERE source = 'hermes_state'
),

tools AS NOT MATERIALIZED (
    FROM tool_calls
    SEMI JOIN wanted USING (runtime, session_id)
    WHERE called_at < $cutoff AND NOT (source = 'hermes_telemetry' AND session_id IN (FROM better_recorded))
),

-- The rest of a running total stands for an unknown number of calls, so its context is unknown.
contexts AS (
    SELECT
        *,
        CASE WHEN NOT starts_with(call_id, 'total:') THEN (input_tokens + cache_read_tokens + cache_write_tokens) // greatest(calls, 1) END
            AS context_tokens,
        greatest(context_tokens - $long_context, 0) * calls AS beyond
    FROM calls
),

by_model AS (
    SELECT
        runtime, session_id, model, min(called_at) AS first_at, max(called_at) AS last_at, sum(calls) AS api_calls,
        sum(input_tokens) AS tokens_in, sum(output_tokens) AS tokens_out,
        sum(cache_read_tokens) AS cache_read_tokens, sum(cache_write_tokens) AS cache_write_tokens, sum(cost_usd) AS cost_usd,
        sum(CASE WHEN cost_usd IS NULL THEN calls ELSE 0 END) AS unpriced_calls,
        bool_or(output_is_partial) AS output_is_lower_bound,
        max(context_tokens) AS peak_context_tokens,
        sum(beyond) AS long_context_tokens, sum(least(beyond, cache_read_tokens)) AS long_context_read_tokens
    FROM contexts
    GROUP BY runtime, session_id, model
),

-- A model's prices as multiples of its input price. They split a cost among kinds of token, also one that was reported.
relative_prices AS (
    SELECT model, median(output / input) AS output, median(cache_read / input) AS read, median(cache_write / input) AS write
    FROM model_prices WHERE input > 0 GROUP BY model
),

-- A model without listed prices is taken to have the usual proportions.
split_costs AS (
    SELECT
        by_model.*,
        coalesce(read, 0.1) AS read_price,
        cost_usd::DOUBLE / nullif(
            tokens_in + coalesce(output, 5) * tokens_out + read_price * cache_read_tokens + coalesce(write, 1.25) * cache_write_tokens, 0
        ) AS input_token_usd
    FROM by_model LEFT JOIN relative_prices USING (model)
),

usage AS (
    SELECT
        runtime, session_id, arg_max(model, (api_calls, model)) AS model, min(first_at) AS first_at, max(last_at) AS last_at,
        sum(COLUMNS(['api_calls', 'tokens_in', 'tokens_out', 'cache_read_tokens', 'cache_write_tokens', 'cost_usd', 'unpriced_calls'])),
        bool_or(output_is_lower_bound) AS output_is_lower_bound,
        max(peak_context_tokens) AS peak_context_tokens, sum(long_context_tokens) AS long_context_tokens,
        sum(input_token_usd * tokens_in) AS uncached_input_usd,
        sum(input_token_usd * (long_context_tokens - (1 - read_price) * long_context_read_tokens)) AS long_context_usd
    FROM split_costs
    GROUP BY runtime, session_id
),

by_tool AS (
    SELECT
        runtime, session_id, tool, count(*) AS uses, count_if(outcome = 'failed') AS failures,
        count_if(outcome = 'failed' AND source = 'hermes_telemetry' AND tool = 'terminal') AS doubtful,
        min(called_at) AS first_at, max(called_at) AS last_at
    FROM tools
    GROUP BY runtime, session_id, tool
),

tool_use AS (
    SELECT
        runtime, session_id, sum(uses) AS tool_calls, sum(failures) AS failed_tool_calls, sum(doubtful) AS doubtful_failures,
        arg_max(tool, (uses, tool)) AS top_tool, max(uses) AS top_tool_calls, min(first_at) AS first_at, max(last_at) AS last_at,
        arg_max(tool, (failures, tool)) FILTER (failures > 0) AS most_failed_tool
    FROM by_tool
    GROUP BY runtime, session_id
),

-- Running the tests again after an edit is work, not a loop. So repeats are counted between one new edit and the next.
edits AS (
    SELECT
        runtime, session_id, called_at, tool_call_id, tool, arguments_hash,
        kind IS NOT DISTINCT FROM 'edit' AND outcome IS DISTINCT FROM 'failed'
            AND row_number() OVER (PARTITION BY runtime, session_id, arguments_hash ORDER BY called_at, tool_call_id) = 1 AS is_new_edit
    FROM tools
    WHERE arguments_hash IS NOT NULL AND kind IS DISTINCT FROM 'poll'
),

stretches AS (
    SELECT *, sum(is_new_edit::INTEGER) OVER (PARTITION BY runtime, session_id ORDER BY called_at, tool_call_id) AS stretch FROM edits
),

-- Every stretch but the first begins with its edit.
by_stretch AS (
    SELECT
        runtime, session_id, stretch, arg_max(tool, (repeats, tool)) AS tool, max(repeats) AS repeats,
        sum(repeats) - (stretch > 0)::INTEGER AS calls
    FROM (SELECT runtime, session_id, stretch, tool, count(*) AS repeats FROM stretches GROUP BY runtime, session_id, stretch, tool, arguments_hash)
    GROUP BY runtime, session_id, stretch
),

repetition AS (
    SELECT
        runtime, session_id, arg_max(tool, (repeats, tool)) AS repeated_tool, max(repeats) AS repeats,
        max(calls) AS most_calls_without_edit, arg_max(calls, stretch) FILTER (stretch > 0) AS calls_since_edit
    FROM by_stretch
    GROUP BY runtime, session_id
),

may_rebuild AS NOT MATERIALIZED (
    SELECT
        runtime, session_id, call_id, called_at, model, provider, is_fast, service_tier, region, calls, is_sidechain, is_approximate,
        input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cache_write_1h_tokens, web_searches, cost_usd
    FROM calls
    SEMI JOIN (FROM usage WHERE cache_write_tokens > 0) USING (runtime, session_id)
    WHERE NOT list_contains($sources_with_totals_only, source)
),

cache_use AS {cache_use},

-- Only Hermes has two sources for a session. The plugin knows its status, and state.db knows better when it ended.
stated AS (
    SELECT
        runtime, session_id, max(COLUMNS(['cron_job_id', 'sender_id', 'cwd', 'last_at', 'ended_at'])),
        coalesce(max(profile) FILTER (source = 'hermes_telemetry'), max(profile)) AS profile,
        coalesce(max(parent_session_id) FILTER (source = 'hermes_telemetry'), max(parent_session_id)) AS parent_session_id,
        min(started_at) AS started_at,
        coalesce(max(status) FILTER (source = 'hermes_telemetry' AND status <> 'running'), min(status) FILTER (status <> 'open'), max(status)) AS status
    FROM sessions
    WHERE session_id IN (SELECT session_id FROM wanted UNION ALL SELECT parent_session_id FROM sessions)
    GROUP BY runtime, session_id
),

-- A subagent inherits its parent's cron job, sender and profile. The depth limit stops a cycle of parents.
lineage AS (
    SELECT runtime, session_id, parent_session_id AS next_id, profile, cron_job_id, sender_id, 0 AS distance
    FROM stated
    SEMI JOIN wanted USING (runtime, session_id)
    WHERE parent_session_id IS NOT NULL
    UNION ALL
    SELECT
        below.runtime, below.session_id, above.parent_session_id, coalesce(below.profile, above.profile),
        coalesce(below.cron_job_id, above.cron_job_id), coalesce(below.sender_id, above.sender_id), distance + 1
    FROM lineage AS below
    JOIN stated AS above ON above.runtime = below.runtime AND above.session_id = below.next_id
    WHERE distance < 100
),

inherited AS (
    SELECT runtime, session_id, max(COLUMNS(['profile', 'cron_job_id', 'sender_id'])) FROM lineage GROUP BY runtime, session_id
),

joined AS (
    SELECT
        runtime,
        session_id,
        list_contains($records_session_end, runtime) AS records_end,
        stated.parent_session_id,
        coalesce(inherited.profile, stated.profile) AS profile,
        coalesce(
            inherited.cron_job_id, stated.cron_job_id,
            CASE WHEN runtime = 'hermes' AND starts_with(session_id, 'cron_') THEN nullif(regexp_extract(session_id, $cron_session, 1), '') END
        ) AS cron_job_id,
        coalesce(inherited.sender_id, stated.sender_id) AS sender_id,
        stated.cwd,
        usage.model,
        CASE
            -- A resumed session's file opens with lines copied from the one before it.
            WHEN list_contains($copies_resumed_lines, runtime) AND usage.first_at > stated.started_at + INTERVAL 1 HOUR THEN usage.first_at
            ELSE coalesce(stated.started_at, least(usage.first_at, tool_use.first_at))
        END AS started_at,
        greatest(
            stated.started_at, usage.last_at, tool_use.last_at,
            CASE WHEN stated.last_at < $cutoff THEN stated.last_at END, CASE WHEN ended_at < $cutoff THEN ended_at END
        ) AS last_at,
        CASE
            WHEN ended_at >= $cutoff THEN 'running'
            WHEN stated.last_at >= $cutoff AND NOT records_end THEN 'ok'
            ELSE coalesce(stated.status, CASE WHEN ended_at IS NULL AND records_end THEN 'open' ELSE 'ok' END)
        END AS status,
        coalesce(COLUMNS(['api_calls', 'tokens_in', 'tokens_out', 'cache_read_tokens', 'cache_write_tokens', 'unpriced_calls']), 0)::BIGINT,
        CASE WHEN usage.unpriced_calls > 0 THEN nullif(usage.cost_usd, 0)::DOUBLE WHEN usage.api_calls IS NOT NULL THEN usage.cost_usd::DOUBLE
             WHEN records_end THEN 0 END AS cost_usd,
        coalesce(output_is_lower_bound, false) AS output_is_lower_bound,
        coalesce(COLUMNS(['tool_calls', 'failed_tool_calls', 'doubtful_failures', 'top_tool_calls', 'repeats', 'cache_rebuilds']), 0)::BIGINT,
        top_tool,
        repeated_tool,
        most_failed_tool,
        most_calls_without_edit::BIGINT AS most_calls_without_edit,
        calls_since_edit::BIGINT AS calls_since_edit,
        peak_context_tokens,
        long_context_tokens::BIGINT AS long_context_tokens,
        long_context_usd,
        uncached_input_usd,
        cache_use.* EXCLUDE (runtime, session_id, cache_rebuilds)
    FROM wanted
    LEFT JOIN stated USING (runtime, session_id)
    LEFT JOIN inherited USING (runtime, session_id)
    LEFT JOIN usage USING (runtime, session_id)
    LEFT JOIN tool_use USING (runtime, session_id)
    LEFT JOIN repetition USING (runtime, session_id)
    LEFT JOIN cache_use USING (runtime, session_id)
)

SELECT
    * EXCLUDE (records_end),
    records_end AND status NOT IN ('running', 'open') AS has_ended,
    round_even(greatest(0, least(100,
        40 + least(60, 40 * tokens_out / greatest(tokens_in, 1))
        - CASE status WHEN 'error' THEN 30 WHEN 'interrupted' THEN 10 ELSE 0 END
        - least(30, 1.5::DOUBLE * api_calls)
    )), 1) AS efficiency_score
FROM joined
-- A transcript in which the agent never answered does not count as a session.
WHERE started_at IS NOT NULL AND (records_end OR api_calls + tool_calls > 0 OR status = 'error')
