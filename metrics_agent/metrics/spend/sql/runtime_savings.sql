-- What the requests cost, and would have cost untrimmed: one row for real requests, and one for shadow mode.
SELECT
    is_shadow,
    count(*) AS requests,
    count(*) FILTER (format IS NULL) AS overstated_requests,
    sum(tokens_before) AS tokens_before,
    sum(tokens_after) AS tokens_after,
    sum(usd_before) AS usd_before,
    sum(usd_after) AS usd_after
FROM runtime_requests
WHERE requested_at >= $start AND requested_at < $end AND failure IS NULL
    AND usd_before IS NOT NULL AND usd_after IS NOT NULL AND tokens_before IS NOT NULL AND tokens_after IS NOT NULL
GROUP BY is_shadow;
