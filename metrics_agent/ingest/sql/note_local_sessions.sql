MERGE INTO local_sessions USING (SELECT DISTINCT $runtime AS runtime, session_id FROM staged) USING (runtime, session_id)
WHEN MATCHED THEN UPDATE SET needs_linking = true
WHEN NOT MATCHED THEN INSERT VALUES ($runtime, session_id, true)
