-- Each model call of the entries, newest first.
SELECT
    owner.session_id, owner.runtime, called_at, call.model, call.cost_usd::DOUBLE AS cost_usd,
    input_tokens + cache_read_tokens + cache_write_tokens + output_tokens AS tokens,
    task_id, sha AS commit, pr_number, outcome, coalesce(reason, commit_evidence, evidence) AS evidence,
    CASE WHEN task_id IS NOT NULL THEN evidence END AS task_evidence, count(*) OVER () AS call_count
FROM listed
JOIN ledger_sessions AS owner USING (session)
JOIN model_calls AS call ON call.runtime = owner.runtime AND call.session_id = owner.session_id
    AND call.model IS NOT DISTINCT FROM listed.model AND call.branch IS NOT DISTINCT FROM listed.branch
    AND coalesce(call.cwd, owner.cwd) IS NOT DISTINCT FROM listed.folder AND called_at BETWEEN first_at AND last_at
ORDER BY called_at DESC, owner.session_id, call_id
