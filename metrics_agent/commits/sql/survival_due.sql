SELECT count(*) > 0
FROM line_survival SEMI JOIN local_sessions USING (runtime, session_id)
WHERE lines_alive IS NULL AND landed_at + to_days($days) <= $now AND landed_at + to_days($days) > counted_at
