-- A session's lines come from several files and several collections. The latest status wins.
CREATE OR REPLACE TEMP TABLE known AS
SELECT * EXCLUDE (runtime, source) FROM sessions WHERE source = $source AND session_id IN (SELECT session_id FROM staged);

CREATE OR REPLACE TEMP TABLE merged AS
SELECT
    session_id,
    max(parent_session_id) AS parent_session_id,
    max(profile) AS profile,
    max(cron_job_id) AS cron_job_id,
    max(sender_id) AS sender_id,
    arg_min(cwd, (started_at, cwd)) AS cwd,
    min(started_at) AS started_at,
    max(last_at) AS last_at,
    first(ended_at ORDER BY last_at DESC, is_new DESC) AS ended_at,
    arg_max(status, (last_at, is_new, status)) AS status,
    arg_max(agent_version, (last_at, is_new, agent_version)) AS agent_version,
    arg_min(remote, (started_at, remote)) AS remote,
    arg_min(plan_hash, (started_at, plan_hash)) AS plan_hash,
    bool_or(began_with_plan) AS began_with_plan,
    max(parser_version) AS parser_version
FROM (SELECT *, false AS is_new FROM known UNION ALL BY NAME SELECT *, true AS is_new FROM staged)
GROUP BY session_id
EXCEPT FROM known;

DELETE FROM sessions WHERE source = $source AND session_id IN (SELECT session_id FROM merged);
INSERT INTO sessions BY NAME SELECT $runtime AS runtime, $source AS source, * FROM merged;
INSERT INTO changed_sessions SELECT $runtime, session_id FROM merged;
