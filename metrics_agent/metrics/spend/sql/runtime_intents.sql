-- Each intent's requests: the policy that they were given, and what came of it. Rates are percentages.
WITH routed AS (
    FROM runtime_requests WHERE requested_at >= $start AND requested_at < $end AND intent IS NOT NULL
)
SELECT
    intent,
    count(*) AS requests,
    round(100 * arg_max(start_tool_accuracy, (requested_at, revision)), 2) AS tool_accuracy,
    round(100 * arg_max(start_pressure, (requested_at, revision)), 2) AS pressure,
    round(100 * arg_max(start_stability, (requested_at, revision)), 2) AS stability,
    avg(token_budget)::BIGINT AS token_budget,
    avg(history_depth)::BIGINT AS history_depth,
    round(100 * avg(tool_share), 2) AS tool_share,
    round(100 * sum(tools_after) / nullif(sum(tools_before), 0), 2) AS tools_sent_percent,
    round(100 * (1 - avg(routed.tool_accuracy)), 2) AS tools_missed_percent,
    round(100 * (1 - sum(usd_after) / nullif(sum(usd_before), 0)), 2) AS usd_saved_percent
FROM routed
GROUP BY intent
ORDER BY requests DESC, intent;
