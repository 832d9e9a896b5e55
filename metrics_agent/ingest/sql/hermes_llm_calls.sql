-- Each stream's first row only sets its types.
CREATE OR REPLACE TEMP TABLE staged AS
SELECT
    id::BIGINT AS id,
    to_text(session_id) AS session_id,
    utc_time(typed(ts, 'VARCHAR')::VARCHAR) AS called_at,
    to_text(model) AS model,
    to_text(provider) AS provider,
    to_count(tokens_in) AS input_tokens,
    to_count(tokens_out) AS output_tokens,
    to_count(cache_read_tokens) AS cache_read_tokens,
    to_count(cache_write_tokens) AS cache_write_tokens,
    coalesce(try_cast(estimated AS BIGINT) > 0, false) AS is_approximate,
    -- A cost of 0 means that the plugin had no price, unless it lists the model as free.
    CASE WHEN typed(cost_usd, 'DOUBLE')::DOUBLE > 0 OR is_free = 1 THEN try_cast(cost_usd AS DECIMAL(18, 9)) END AS cost_usd
FROM incoming
WHERE id::BIGINT > 0;

CREATE OR REPLACE TEMP VIEW arrivals AS
SELECT
    * EXCLUDE (id), id::VARCHAR AS call_id, CASE WHEN cost_usd IS NOT NULL THEN 'reported' END AS cost_basis
FROM staged
WHERE session_id IS NOT NULL AND called_at IS NOT NULL
  AND input_tokens + output_tokens + cache_read_tokens + cache_write_tokens IS NOT NULL;

SELECT id FROM staged
WHERE session_id IS NULL OR called_at IS NULL OR input_tokens + output_tokens + cache_read_tokens + cache_write_tokens IS NULL
ORDER BY id;
