-- What follows from the wrong times, and is not put right by moving them. It runs before they are moved.

-- A silence keeps its length.
UPDATE silences SET ends_at = moved_to + (ends_at - starts_at) FROM stamp_moves WHERE starts_at = stamp;

UPDATE outbox SET retry_at = NULL, paused_until = NULL
WHERE sent_at IS NULL AND (queued_at > $now OR retry_at > $now + INTERVAL 1 HOUR);

-- The slot of a collection, or of a start of `serve`, is the time at which it ran.
UPDATE job_runs SET slot = moved_to FROM stamp_moves WHERE started_at = stamp AND period_key IS NULL;

-- A report whose slot has come was not made early.
UPDATE job_runs SET started_at = slot, finished_at = slot WHERE period_key IS NOT NULL AND slot <= $now AND started_at > $now;

DELETE FROM job_runs WHERE started_at < $earliest AND period_key IS NOT NULL;

UPDATE collections SET newest_at = moved_to FROM stamp_moves WHERE collected_at = stamp AND newest_at > $now;

-- The services were asked about times that had not come.
DELETE FROM posthog_windows WHERE collected_at > $now AND window_end > $now;
DELETE FROM aws_windows WHERE collected_at > $now AND window_end > $now;

-- Lines were counted as surviving before their two weeks had passed.
UPDATE line_survival SET lines_alive = NULL WHERE counted_at > $now AND landed_at + INTERVAL 14 DAY > $now;

-- Linking remembers when the last commit was read, and would take no later one for new.
DELETE FROM derivations WHERE name = 'links' AND EXISTS (FROM git_commits WHERE collected_at > $now);

-- Hermes' undated usage is booked at the time of its collection.
INSERT INTO changed_sessions
SELECT DISTINCT 'hermes', session_id FROM hermes_increases WHERE usage_key = 'rest' AND booked_at > $now;

UPDATE hermes_increases SET booked_at = $now WHERE usage_key = 'rest' AND booked_at > $now
