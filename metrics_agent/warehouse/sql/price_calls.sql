-- Prices are dated, may vary with the time of day, and are tiered by the size of the whole prompt.
-- The rest of a running total stands for an unknown number of calls, so it gets the rate for small prompts.
UPDATE model_calls AS call
SET
    cost_usd = CASE
        WHEN input_tokens + output_tokens + cache_read_tokens + cache_write_tokens + web_searches = 0 THEN 0
        ELSE try_cast((
            input_tokens * price.input + output_tokens * price.output + cache_read_tokens * price.cache_read
            + (cache_write_tokens - cache_write_1h_tokens) * price.cache_write + cache_write_1h_tokens * price.cache_write_1h
        ) / 1e6 + web_searches * per_search + calls * per_request AS DECIMAL(18, 9))
    END,
    cost_basis = CASE
        WHEN input_tokens + output_tokens + cache_read_tokens + cache_write_tokens + web_searches = 0 THEN 'list' ELSE price.basis
    END
FROM model_prices AS price
WHERE call.cost_basis IS NULL AND call.rowid < $until_row
  AND price.model = coalesce(call.model, '') AND price.provider = coalesce(call.provider, '') AND price.is_fast = call.is_fast
  AND price.service_tier = coalesce(call.service_tier, '') AND price.region = coalesce(call.region, '')
  AND called_at::DATE >= from_date AND called_at::DATE < until_date
  AND 60 * hour(called_at) + minute(called_at) >= from_minute AND 60 * hour(called_at) + minute(called_at) < until_minute
  AND CASE WHEN starts_with(call_id, 'total:') THEN 0 ELSE (input_tokens + cache_read_tokens + cache_write_tokens) // greatest(calls, 1) END
      BETWEEN above_tokens + 1 AND up_to_tokens;
