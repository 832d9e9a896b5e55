-- What each day's calls with a long prompt cost. A row that stands for several calls has no one prompt.
WITH quarters AS (
    SELECT {quarter} AS quarter, sum(cost_usd) AS cost_usd
    FROM {calls}
    WHERE calls = 1 AND NOT is_approximate AND input_tokens + cache_read_tokens + cache_write_tokens > $long_prompt
    GROUP BY quarter
)

SELECT {day}::VARCHAR AS day, sum(cost_usd) AS cost_usd FROM quarters GROUP BY day
