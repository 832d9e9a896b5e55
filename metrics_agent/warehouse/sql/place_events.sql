-- Ties each event of the sessions in `wanted` to the model call that asked for it.
-- Most agents write a call's usage before its commands. For those that write it after, time is reversed.
UPDATE session_events
SET called_at = placed.called_at, cwd = placed.cwd, branch = placed.branch
FROM (
    WITH events AS (
        SELECT rowid AS event_row, runtime, session_id, happened_at,
            epoch_us(happened_at) * CASE WHEN list_contains($usage_follows_commands, runtime) THEN -1 ELSE 1 END AS position
        FROM session_events SEMI JOIN wanted USING (runtime, session_id)
        WHERE kind NOT IN ('interrupt', 'turn')
    ),
    calls AS (
        SELECT runtime, session_id, called_at, cwd, branch,
            epoch_us(called_at) * CASE WHEN list_contains($usage_follows_commands, runtime) THEN -1 ELSE 1 END AS position
        FROM model_calls SEMI JOIN events USING (runtime, session_id)
    )
    SELECT event_row, coalesce(called_at, happened_at) AS called_at, cwd, branch
    FROM events ASOF LEFT JOIN calls USING (runtime, session_id, position)
) AS placed
WHERE session_events.rowid = event_row
