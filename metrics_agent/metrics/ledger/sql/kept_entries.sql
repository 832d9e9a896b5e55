-- A repository's share of the entries. `repo` is null where nothing shows that the spend was its own.
CREATE OR REPLACE TEMP TABLE entries AS
SELECT
    entries.* REPLACE (
        CASE WHEN NOT is_ambiguous THEN task_id END AS task_id,
        CASE WHEN NOT is_ambiguous THEN task_agent END AS task_agent,
        CASE WHEN NOT is_ambiguous THEN task_outcome END AS task_outcome,
        CASE WHEN NOT is_ambiguous THEN pr_number END AS pr_number,
        CASE WHEN NOT is_ambiguous THEN pr_state END AS pr_state,
        CASE WHEN NOT is_ambiguous THEN evidence END AS evidence,
        CASE WHEN is_ambiguous THEN 'unattributed' ELSE outcome END AS outcome,
        CASE WHEN is_ambiguous THEN 'ambiguous' WHEN is_sole_owner AND reason = 'outside' THEN 'no_evidence' ELSE reason END AS reason,
        CASE WHEN is_ambiguous THEN coalesce(profile, cron_job_id, runtime) ELSE agent END AS agent
    ),
    CASE WHEN is_sole_owner OR outcome <> 'unattributed' AND NOT is_ambiguous THEN repo END AS repo
FROM entries
JOIN ledger_sessions USING (session)
ANTI JOIN committed_stretches USING (runtime, session_id, stretch_from)
JOIN chosen_repos USING (runtime, session_id)
WHERE repo = $repo AND chosen_repos.folder IS NOT DISTINCT FROM entries.folder
UNION ALL
SELECT entries.*, commit_repo
FROM entries JOIN ledger_sessions USING (session) SEMI JOIN committed_stretches USING (runtime, session_id, stretch_from)
WHERE commit_repo = $repo
