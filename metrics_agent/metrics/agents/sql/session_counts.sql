-- Each agent's finished sessions, counted as in session_metrics.sql.
SELECT owner, count(*) AS finished, count(*) FILTER (status IN ('error', 'interrupted')) AS failed
FROM finished
JOIN (FROM named_sessions UNION SELECT owner, runtime, session_id FROM owned_spend) USING (runtime, session_id)
GROUP BY owner
