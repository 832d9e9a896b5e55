-- Landed and surviving lines with their cost: in all, by agent program and by model.
WITH chosen_sessions AS (
    SELECT runtime, session_id FROM session_facts WHERE coalesce(profile = $profile, $profile IS NULL)
),

counts AS (
    SELECT *, landed_at + to_days($days) AS ends_at, lines_alive IS NOT NULL AND ends_at <= $now AS is_finished
    FROM line_survival SEMI JOIN chosen_sessions USING (runtime, session_id)
    WHERE list_contains($repos, repo) AND landed_at <= $now
      AND (edited_at >= $start AND edited_at < $end OR is_finished AND ends_at >= $start AND ends_at < $end)
),

commit_costs AS (
    SELECT repo, sha, link.runtime, model, sum(cost_usd) AS cost_usd
    FROM commit_links AS link
    SEMI JOIN (FROM counts WHERE is_finished) USING (repo, sha)
    SEMI JOIN chosen_sessions USING (runtime, session_id)
    JOIN model_calls USING (runtime, session_id)
    WHERE called_at >= coalesce(from_at, '-infinity') AND called_at < coalesce(until_at, 'infinity')
    GROUP BY ALL
),

-- Each row counts three times: in the total, for its agent and for its model.
named_counts AS (
    SELECT *, unnest(['all', 'agent', 'model']) AS kind, unnest(['', runtime, coalesce(model, 'unknown')]) AS name FROM counts
),

named_costs AS (
    SELECT *, unnest(['all', 'agent', 'model']) AS kind, unnest(['', runtime, coalesce(model, 'unknown')]) AS name FROM commit_costs
),

-- An agent or a model bears its own cost on the commits for which it wrote lines.
costs AS (
    SELECT kind, name, sum(cost_usd) AS cost_usd
    FROM named_costs SEMI JOIN (FROM named_counts WHERE is_finished) USING (repo, sha, kind, name)
    GROUP BY kind, name
),

totals AS (
    SELECT
        kind, name,
        coalesce(sum(lines_landed) FILTER (is_finished), 0) AS lines_landed,
        coalesce(sum(lines_alive) FILTER (is_finished), 0) AS lines_alive,
        coalesce(sum(lines_landed) FILTER (NOT is_finished), 0) AS lines_unfinished
    FROM named_counts
    GROUP BY kind, name
)

FROM totals LEFT JOIN costs USING (kind, name)
ORDER BY lines_landed DESC, lines_unfinished DESC, name
