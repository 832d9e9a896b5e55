-- The `$limit` costliest rows, and then one for all the others, so that the rows still add up.
WITH ranked AS (
    SELECT *, least(row_number() OVER (ORDER BY cost_usd DESC NULLS LAST, tokens DESC, {columns}), $limit + 1) AS place
    FROM ({sums})
)

SELECT
    any_value(CASE WHEN place <= $limit THEN COLUMNS({names}) END),
    sum(COLUMNS(['cost_usd', 'paid_usd', 'tokens', 'calls', 'unpriced_calls'])), bool_or(is_estimate) AS is_estimate,
    count(*) FILTER (place > $limit) AS other_rows
FROM ranked
GROUP BY place
ORDER BY place
