-- A folder is inside if it is in the checkout, in what has ever been one of its worktrees, in a listed folder, or in
-- another clone; on this machine, or on another of the fleet.
CREATE OR REPLACE TABLE scratch.places AS
WITH ancestors AS (
    SELECT folder, unnest([folder[:len(array_to_string(parts[:depth], '/'))] FOR depth IN range(2, len(parts) + 1)]) AS path
    FROM (SELECT DISTINCT folder, regexp_split_to_array(folder, '[/\\]') AS parts FROM folders WHERE folder IS NOT NULL)
),

homes AS (
    SELECT unnest($roots) AS path, NULL AS name
    UNION
    SELECT path || $inner, parse_filename(path)
    FROM (SELECT repo, path FROM worktree_versions UNION SELECT repo, path FROM fleet_folders WHERE kind = 'worktree')
    WHERE repo = $repo AND NOT list_contains($roots, path || $inner)
),

committers AS (
    SELECT runtime, session_id, bool_or(repo IS NOT DISTINCT FROM $repo) AS commits_here
    FROM commit_links WHERE sha IS NOT NULL OR evidence = 'unknown_commit'
    GROUP BY runtime, session_id
),

-- The folders in which sessions began. One is a clone if most of those that show their repository show this one.
-- A listed repository's checkout is never another's clone, though its sessions may commit there.
starts AS (
    SELECT cwd AS path, avg(coalesce(commits_here OR remote IN $remotes, commits_here, remote IN $remotes)::INTEGER) > 0.5 AS is_clone
    FROM sessions LEFT JOIN committers USING (runtime, session_id)
    WHERE parent_session_id IS NULL AND cwd IN (
        SELECT path FROM ancestors WHERE len([root FOR root IN $checkouts IF starts_with(path || '/', root || '/')]) = 0
    )
    GROUP BY cwd
    -- One that shows nothing, and is below a folder with the repository's name, is left to the start above it.
    HAVING is_clone IS NOT NULL OR NOT list_contains(parse_path(lower(cwd))[:-2], lower($name))
),

paths AS (
    SELECT
        path, homes.name, homes.path IS NOT NULL AS is_home, starts.path IS NOT NULL AS is_start, is_clone,
        len([pattern FOR pattern IN $listed::VARCHAR[] IF path GLOB pattern]) > 0 AS is_listed,
        len([root FOR root IN $roots IF starts_with(root || '/', path || '/')]) > 0 AS is_shared
    FROM (SELECT DISTINCT path FROM ancestors) LEFT JOIN homes USING (path) LEFT JOIN starts USING (path)
),

nearest AS (
    SELECT
        folder,
        max(len(path)) FILTER (is_home OR is_listed) AS home_depth,
        max(len(path)) FILTER (is_start) AS start_depth,
        max(len(path)) FILTER (is_clone AND NOT is_shared) AS clone_depth,
        coalesce(arg_max(name, len(path)), parse_filename(min(path) FILTER (is_listed))) AS checkout,
        -- The part of the path that it does not share with the checkout, so that a user's home folder is not taken for
        -- an agent's name.
        lower(folder[1 + coalesce(max(len(path)) FILTER (is_shared), 0):]) AS own_part
    FROM ancestors JOIN paths USING (path)
    GROUP BY folder
),

-- The nearest start decides, since a session may begin in a folder that holds many projects.
placed AS (
    SELECT *, greatest(home_depth, CASE WHEN clone_depth = start_depth AND contains(folder || '/', $inner || '/') THEN clone_depth END) AS depth
    FROM nearest
)

SELECT
    folder, depth IS NOT NULL AS is_inside, depth, own_part,
    -- A worktree may have come and gone between two collections.
    coalesce(checkout, nullif(regexp_extract(own_part, '(?:worktrees?|[/.](?:trees|wt))/([^/]+)', 1), '')) AS worktree
FROM placed
