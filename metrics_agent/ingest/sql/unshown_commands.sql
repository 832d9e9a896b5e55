-- The tasks that agents claimed or closed in this repository after the tracker's last change, and that it shows otherwise.
WITH commands AS (
    SELECT runtime, session_id, cwd, kind, happened_at, lower(task_id) AS id
    FROM session_events
    WHERE kind IN ('claim', 'close') AND succeeded AND happened_at > $after AND happened_at <= $until
      AND NOT contains(task_id, '-wisp-')
),

-- Agents' records cover the whole machine, and another repository's tracker may use the same ids.
sessions_here AS (
    SELECT runtime, session_id FROM sessions WHERE list_contains($remotes, remote)
    UNION
    SELECT runtime, session_id FROM commit_links WHERE repo = $repo
),

folders AS (SELECT unnest($folders) AS folder UNION SELECT path FROM worktree_versions WHERE repo = $repo),

commands_here AS (
    FROM commands SEMI JOIN sessions_here USING (runtime, session_id)
    UNION
    FROM commands SEMI JOIN folders ON cwd || '/' GLOB folder || '/*'
),

tasks AS (SELECT lower(id) AS id, status FROM issues WHERE repo = $repo),

prefixes AS (SELECT DISTINCT regexp_replace(id, '-[^-]*$', '') AS prefix FROM tasks)

SELECT id, status IS NOT NULL AS is_in_tracker, bool_or(kind = 'close') AS was_closed, min(happened_at) AS first_at
FROM commands_here LEFT JOIN tasks USING (id)
WHERE CASE
    WHEN status IS NULL THEN regexp_replace(id, '-[^-]*$', '') IN (FROM prefixes)
    WHEN kind = 'close' THEN status <> 'closed'
    ELSE status NOT IN ('in_progress', 'hooked')
END
GROUP BY id, status
ORDER BY first_at, id
