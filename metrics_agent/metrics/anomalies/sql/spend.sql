SELECT called_at AS happened_at, cost_usd AS amount, model, runtime, session_id AS session,
    coalesce(cron_job_id, profile, runtime) AS agent
FROM model_calls
LEFT JOIN (SELECT runtime, session_id, cron_job_id, profile FROM session_facts) USING (runtime, session_id)
WHERE list_contains($runtimes, runtime)
