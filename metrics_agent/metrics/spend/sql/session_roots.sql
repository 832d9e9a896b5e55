-- Each session, with the id and the first folder of the session that began its family of subagents.
CREATE OR REPLACE TEMP TABLE session_roots AS
SELECT runtime, session_id, coalesce(root_id, session_id) AS root_id, coalesce(root_folder, folder) AS folder
FROM (SELECT runtime, session_id, max(cwd) AS folder FROM {sessions} GROUP BY runtime, session_id)
LEFT JOIN subagent_roots USING (runtime, session_id)
