-- The families that worked in the repository's checkout, in one of its worktrees, or in a folder listed for it.
SELECT DISTINCT family
FROM linking_members
WHERE EXISTS (FROM (SELECT $root AS path UNION SELECT path FROM worktree_versions WHERE repo = $repo) WHERE starts_with(cwd || '/', path || '/'))
   OR len([pattern FOR pattern IN $globs::VARCHAR[] IF cwd || '/' GLOB pattern || '/*']) > 0
