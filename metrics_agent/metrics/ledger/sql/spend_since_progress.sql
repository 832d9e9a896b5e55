-- The unfinished tasks that have spent at least `$at_least_usd` since their last commit, pull request or change of
-- status.
WITH own AS MATERIALIZED (
    FROM entries SEMI JOIN (FROM ledger_tasks WHERE closed_at IS NULL AND NOT is_ticket) ON id = task_id
    WHERE task_outcome <> 'shipped'
    QUALIFY sum(cost_usd) OVER (PARTITION BY task_id) >= $at_least_usd
),

steps AS (
    SELECT task_id, happened_at AS moved_at FROM task_commits
    UNION ALL
    -- For commits that no transcript shows.
    SELECT DISTINCT task_id, last_commit_at FROM own JOIN worktree_versions USING (branch)
    WHERE worktree_versions.repo = $repo AND branch NOT IN (FROM trunks)
    UNION ALL
    SELECT task_id, created_at FROM pull_tasks JOIN ledger_pulls USING (number)
    UNION ALL
    SELECT id, CASE WHEN is_active AND started_at > coalesce(previous_seen_from, '-infinity') THEN started_at ELSE status_held_from END
    FROM versions WHERE id IN (SELECT task_id FROM own)
    QUALIFY status IS DISTINCT FROM lag(status) OVER (PARTITION BY id ORDER BY seen_from)
),

progress AS (
    SELECT task_id, max(moved_at) AS moved_at FROM steps WHERE moved_at <= $now GROUP BY task_id
),

since AS (
    SELECT task_id, owner.runtime, owner.session_id, sum(call.cost_usd) AS cost_usd, min(called_at) AS first_at, max(called_at) AS last_at,
        count(DISTINCT time_bucket(INTERVAL 15 MINUTE, called_at)) AS quarter_hours
    FROM own
    JOIN ledger_sessions AS owner USING (session)
    JOIN model_calls AS call ON call.runtime = owner.runtime AND call.session_id = owner.session_id
        AND call.model IS NOT DISTINCT FROM own.model AND call.branch IS NOT DISTINCT FROM own.branch
        AND coalesce(call.cwd, owner.cwd) IS NOT DISTINCT FROM own.folder AND called_at BETWEEN first_at AND last_at
    LEFT JOIN progress USING (task_id)
    WHERE called_at > coalesce(moved_at, '-infinity')
    GROUP BY task_id, owner.runtime, owner.session_id
)

SELECT id, title, sum(cost_usd)::DOUBLE AS cost_usd, min(first_at) AS first_at, max(last_at) AS last_at,
    arg_max([runtime, session_id], (last_at, session_id)) AS session_key,
    sum(quarter_hours)::BIGINT AS quarter_hours
FROM since JOIN ledger_tasks ON id = task_id
GROUP BY id, title
HAVING sum(cost_usd) >= $at_least_usd
ORDER BY sum(cost_usd) DESC, id
