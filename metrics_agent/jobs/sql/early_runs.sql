-- The reports that were made before their slot, under a clock that was ahead or a `--now` in the future.
-- One whose slot is long past stays: it blocks nothing.
SELECT repo, job AS period, period_key FROM job_runs
WHERE period_key IS NOT NULL
    AND (slot > $now + INTERVAL 1 DAY OR slot > started_at + $slack AND slot > $now - INTERVAL 1 DAY)
UNION
SELECT repo, period, period_key FROM reports
WHERE period <> 'milestone' AND instant > $now + CASE WHEN origin = 'live' THEN INTERVAL 1 DAY ELSE $slack END
