-- The sums that have the wanted values, added up by the keys that are shown.
SELECT
    {keys}, sum(cost_usd)::DOUBLE AS cost_usd, sum(tokens)::BIGINT AS tokens, sum(calls)::BIGINT AS calls,
    sum(unpriced_calls)::BIGINT AS unpriced_calls, bool_or(is_estimate) AS is_estimate
FROM ({sums})
WHERE {wanted}
GROUP BY {keys}
