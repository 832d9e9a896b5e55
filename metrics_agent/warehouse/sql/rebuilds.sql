-- The one definition of a cache rebuild: a call that writes to the cache again what the call before it had put there.
WITH prompts AS (
    SELECT
        *,
        input_tokens + cache_read_tokens + cache_write_tokens AS prompt_tokens,
        calls = 1 AND prompt_tokens > 0 AND NOT is_approximate AND NOT starts_with(call_id, 'total:') AS is_one_prompt,
        struct_pack(
            model := model, called_at := called_at, prompt_tokens := prompt_tokens, cached := cache_read_tokens + cache_write_tokens,
            is_for_an_hour := CASE WHEN cache_write_tokens > 0 THEN cache_write_1h_tokens > 0 END
        ) AS this
    FROM {calls}
),

neighbours AS (
    SELECT
        *,
        lag(this) OVER (PARTITION BY runtime, session_id, is_sidechain, is_one_prompt ORDER BY called_at, prompt_tokens, call_id) AS latest,
        lag(this) OVER (PARTITION BY runtime, session_id, is_sidechain, is_one_prompt, model ORDER BY called_at, prompt_tokens, call_id) AS of_model
    FROM prompts
),

-- Another model's call with a prompt of about this size is the same conversation. Otherwise it is a helper's.
paired AS (
    SELECT
        * EXCLUDE (this, latest, of_model),
        CASE WHEN prompt_tokens BETWEEN $compacted_below * latest.prompt_tokens AND 2 * latest.prompt_tokens THEN latest ELSE of_model END AS previous,
        least(cache_write_tokens, least(prompt_tokens, previous['cached']) - cache_read_tokens) AS written_again
    FROM neighbours
),

judged AS (
    SELECT
        * EXCLUDE (previous, written_again),
        CASE
            WHEN is_one_prompt AND written_again >= $large_write AND prompt_tokens >= $compacted_below * previous.prompt_tokens
            THEN written_again ELSE 0
        END AS rebuilt_tokens,
        CASE
            WHEN rebuilt_tokens = 0 THEN NULL
            WHEN model IS DISTINCT FROM previous.model THEN 'model_change'
            WHEN called_at > previous.called_at + INTERVAL 1 HOUR THEN 'long_pause'
            WHEN called_at > previous.called_at + INTERVAL 5 MINUTE AND NOT coalesce(previous.is_for_an_hour, cache_write_1h_tokens > 0) THEN 'short_pause'
            ELSE 'changed_prefix'
        END AS rebuild_cause,
        coalesce(CASE WHEN cache_write_tokens > 0 THEN cache_write_1h_tokens > 0 END, previous.is_for_an_hour, false) AS is_on_hour_cache,
        coalesce(called_at > previous.called_at + INTERVAL 5 MINUTE AND prompt_tokens >= $compacted_below * previous.prompt_tokens, false)
            AS follows_pause
    FROM paired
),

-- The rates are found as in price_calls.sql, and scaled to the call's cost, which its source may have reported.
listed AS (
    SELECT
        call.*,
        price.input, price.output, price.cache_read, price.cache_write, price.cache_write_1h,
        web_searches * per_search + calls * per_request AS listed_fees,
        (cache_write_tokens - cache_write_1h_tokens) * price.cache_write + cache_write_1h_tokens * price.cache_write_1h AS listed_writes,
        cost_usd::DOUBLE / nullif(
            (input_tokens * price.input + output_tokens * price.output + cache_read_tokens * price.cache_read + listed_writes) / 1e6 + listed_fees, 0
        ) AS scale
    FROM (FROM judged WHERE {kept}) AS call
    LEFT JOIN model_prices AS price
        ON price.model = coalesce(call.model, '') AND price.provider = coalesce(call.provider, '') AND price.is_fast = call.is_fast
        AND price.service_tier = coalesce(call.service_tier, '') AND price.region = coalesce(call.region, '')
        AND called_at::DATE >= from_date AND called_at::DATE < until_date
        AND 60 * hour(called_at) + minute(called_at) >= from_minute AND 60 * hour(called_at) + minute(called_at) < until_minute
        AND CASE WHEN starts_with(call_id, 'total:') THEN 0 ELSE prompt_tokens // greatest(calls, 1) END
            BETWEEN above_tokens + 1 AND up_to_tokens
)

SELECT
    * EXCLUDE (input, output, cache_read, cache_write, cache_write_1h, listed_fees, listed_writes, scale),
    input * scale / 1e6 AS input_rate,
    output * scale / 1e6 AS output_rate,
    cache_read * scale / 1e6 AS read_rate,
    cache_write * scale / 1e6 AS write_5m_rate,
    cache_write_1h * scale / 1e6 AS write_1h_rate,
    listed_fees * scale AS fees_usd,
    CASE WHEN rebuilt_tokens > 0 THEN rebuilt_tokens * (listed_writes / cache_write_tokens - cache_read) * scale / 1e6 END AS rebuild_usd
FROM listed
