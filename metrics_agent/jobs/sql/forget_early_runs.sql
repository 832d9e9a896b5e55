DELETE FROM job_runs WHERE (repo, job, period_key) IN (FROM early_runs);
DELETE FROM report_rows WHERE (repo, period, period_key) IN (FROM early_runs);
DELETE FROM outbox WHERE (repo, period, period_key) IN (FROM early_runs);

-- Slots count as missed from the first of these runs.
UPDATE job_runs SET slot = $now, started_at = $now, finished_at = $now
WHERE period_key IS NULL AND started_at NOT BETWEEN $earliest AND $now + INTERVAL 1 DAY;

DELETE FROM job_runs WHERE started_at < $earliest
