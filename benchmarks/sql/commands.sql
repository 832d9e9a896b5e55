-- Stores the claim, close or turn that each call's id names. A claim also begins a turn. Parsing as many shell commands
-- would take most of the benchmark's time.
INSERT INTO session_events BY NAME
WITH commands AS (
    SELECT
        runtime, source, session_id, called_at, called_at AS happened_at, cwd, branch, true AS succeeded, 0 AS position,
        split_part(call_id, ' ', 2) AS kind, split_part(call_id, ' ', 3) AS task_id
    FROM model_calls
)
FROM commands WHERE kind IN ('claim', 'close', 'turn')
UNION ALL
SELECT * REPLACE ('turn' AS kind, NULL AS task_id) FROM commands WHERE kind = 'claim'
