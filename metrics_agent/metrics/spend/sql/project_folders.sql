-- Each working folder, with the listed repository that it is in, whether a session began there, and its remote.
WITH inside AS (SELECT folder, min(repo) AS repo FROM ({inside}) GROUP BY folder),

remotes AS (
    SELECT cwd AS folder, arg_max(remote, (started_at, remote)) AS remote FROM sessions WHERE remote IS NOT NULL GROUP BY cwd
),

starts AS (
    SELECT folder, true AS is_start FROM session_roots UNION SELECT cwd, true FROM sessions WHERE parent_session_id IS NULL AND cwd IN (SELECT folder FROM folders)
)

SELECT folder, repo, remote, is_start
FROM folders LEFT JOIN inside USING (folder) LEFT JOIN remotes USING (folder) LEFT JOIN starts USING (folder)
WHERE folder <> ''
