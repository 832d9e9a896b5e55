-- Calls are summed before anything is joined to them, or converted to a zone: there may be millions.
WITH pieces AS (
    SELECT
        {call_columns}, sum(cost_usd) AS cost_usd, sum({paid}) AS paid_usd, sum(calls) AS calls,
        sum(input_tokens + cache_read_tokens + cache_write_tokens + output_tokens) AS tokens,
        sum(CASE WHEN cost_usd IS NULL THEN calls ELSE 0 END) AS unpriced_calls,
        bool_or(cost_basis <> 'reported' AND cost_usd IS NOT NULL) AS is_estimate
    FROM {calls}
    GROUP BY ALL
)

SELECT
    {keys}, sum(cost_usd) AS cost_usd, sum(paid_usd) AS paid_usd,
    sum(tokens)::BIGINT AS tokens, sum(calls)::BIGINT AS calls,
    sum(unpriced_calls)::BIGINT AS unpriced_calls, bool_or(is_estimate) AS is_estimate
FROM pieces {joins}
GROUP BY {groups}
