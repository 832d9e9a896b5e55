CREATE OR REPLACE TEMP TABLE folder_projects AS
SELECT unnest($folders::VARCHAR[]) AS folder, unnest($projects::VARCHAR[]) AS project,
    unnest($other_names::VARCHAR[]) AS other_name, unnest($listed::BOOLEAN[]) AS is_listed;

CREATE OR REPLACE TEMP TABLE session_projects AS
WITH repositories AS (SELECT unnest($keys::VARCHAR[]) AS repo, unnest($names::VARCHAR[]) AS name),

unlisted AS (
    SELECT runtime, session_id, root_id FROM session_roots ANTI JOIN (FROM folder_projects WHERE is_listed) USING (folder)
),

commits AS (
    SELECT runtime, root_id, name, count(DISTINCT sha) AS commits
    FROM commit_links JOIN repositories USING (repo) JOIN unlisted USING (runtime, session_id)
    WHERE sha IS NOT NULL
    GROUP BY runtime, root_id, name
),

committed AS (SELECT runtime, root_id, arg_max(name, (commits, name)) AS committed_to FROM commits GROUP BY runtime, root_id)

SELECT runtime, session_id, coalesce(CASE WHEN is_listed THEN project END, committed_to, project, other_name) AS project,
    folder_projects.project AS first_folders_project
FROM session_roots LEFT JOIN folder_projects USING (folder) LEFT JOIN committed USING (runtime, root_id)
