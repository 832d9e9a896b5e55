-- For each unit of work and each side of `$changed_at`: the weighted mean of the sessions' log cost per unit, and its variance.
-- A session's calls are alike, so a session with its subagents is one observation.
WITH members AS MATERIALIZED (
    SELECT runtime, session_id, root_id FROM session_roots
    WHERE $profile::VARCHAR IS NULL OR (runtime, session_id) IN (SELECT runtime, session_id FROM session_facts WHERE profile = $profile)
),

amounts AS (
    SELECT
        runtime, session_id, called_at >= $changed_at AS is_after, sum(cost_usd)::DOUBLE AS cost_usd, sum(calls) AS calls,
        min(called_at) AS first_at, max(called_at) AS last_at
    FROM model_calls WHERE called_at >= $start AND called_at < $end AND cost_usd IS NOT NULL
    GROUP BY ALL
    UNION ALL BY NAME
    SELECT runtime, session_id, happened_at >= $changed_at AS is_after, count(*) AS prompts
    FROM session_events WHERE kind = 'turn' AND happened_at >= $start AND happened_at < $end
    GROUP BY ALL
    UNION ALL BY NAME
    SELECT runtime, session_id, committed.at >= $changed_at AS is_after, sha
    FROM commit_links JOIN (SELECT repo, sha, authored_at AS "at" FROM git_commits) AS committed USING (repo, sha)
    WHERE committed.at >= $start AND committed.at < $end
),

families AS (
    SELECT
        is_after, sum(cost_usd) AS cost_usd, min(first_at) AS first_at, max(last_at) AS last_at,
        [sum(calls), sum(prompts), count(DISTINCT sha)]::DOUBLE[] AS counts
    FROM amounts JOIN members USING (runtime, session_id)
    GROUP BY runtime, root_id, is_after
),

observations AS (
    SELECT unit, is_after, first_at, last_at, ln(cost_usd / units) AS log_cost, units / (units + half_weight) AS weight
    FROM (SELECT *, unnest($units) AS unit, unnest($half_weights) AS half_weight, unnest(counts) AS units FROM families)
    WHERE cost_usd > 0 AND units > 0
),

totals AS (
    SELECT unit, is_after, count(*) AS sessions, sum(weight) AS all_weight, sum(weight * log_cost) / sum(weight) AS mean
    FROM observations
    GROUP BY unit, is_after
)

SELECT
    unit, is_after, sessions, mean,
    -- The jackknife: how far the mean moves when each session is left out.
    coalesce((sessions - 1) / sessions * sum((weight * (log_cost - mean) / nullif(all_weight - weight, 0)) ** 2), 0) AS variance,
    all_weight ** 2 / sum(weight ** 2) AS effective_sessions,
    greatest(1, epoch(max(last_at) - min(first_at)) / 86400) AS days
FROM observations JOIN totals USING (unit, is_after)
GROUP BY unit, is_after, sessions, mean, all_weight
