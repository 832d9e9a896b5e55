-- Each run of a session's calls with one folder, branch, model and outcome. Runs that share the first three never overlap.
CREATE OR REPLACE TEMP TABLE labelled_runs AS
SELECT
    owner.runtime, owner.session_id, call.cwd, call.branch, call.model, min(called_at) AS first_at, max(called_at) AS last_at,
    outcome, reason, task_id, sha AS commit_sha
FROM entries
JOIN ledger_sessions AS owner USING (session)
JOIN model_calls AS call ON call.runtime = owner.runtime AND call.session_id = owner.session_id
    AND call.model IS NOT DISTINCT FROM entries.model AND call.branch IS NOT DISTINCT FROM entries.branch
    AND coalesce(call.cwd, owner.cwd) IS NOT DISTINCT FROM entries.folder AND called_at BETWEEN first_at AND last_at
WHERE entries.calls IS NOT NULL
GROUP BY owner.runtime, owner.session_id, call.cwd, call.branch, call.model, entries.first_at, outcome, reason, task_id, sha
