-- The families that worked in the repository's checkout, one of its worktrees, a listed folder, or what looks like a clone.
-- If the repository is a folder of its checkout, they may have worked in that folder or elsewhere in the checkout.
SELECT family, bool_or(contains(replace(cwd, '\', '/') || '/', '/' || $folder || '/')) AS is_in_folder
FROM linking_members
WHERE EXISTS (FROM (SELECT $root AS path UNION SELECT path FROM worktree_versions WHERE repo = $repo) WHERE starts_with(cwd || '/', path || '/'))
   OR len([pattern FOR pattern IN $globs::VARCHAR[] IF cwd || '/' GLOB pattern || '/*']) > 0
   OR list_contains(parse_path(lower(cwd)), lower($name))
   OR (runtime, session_id) IN (SELECT runtime, session_id FROM sessions WHERE remote = $remote)
GROUP BY family
