-- The sessions that `$head` or `$head/$tail` may mean. Only the closest kind of match is kept: a whole part beats a
-- prefix, and a session beats the subagents whose ids begin with its own.
WITH parts AS (
    SELECT runtime, session_id, started_at, split_part(session_id, '/', 1) AS head, session_id[length(head) + 2:] AS tail
    FROM session_facts
    WHERE contains(session_id, $head) AND runtime = coalesce($runtime::VARCHAR, runtime)
),

matches AS (
    SELECT *, (head <> $head)::INTEGER * 2 + (tail <> coalesce($tail::VARCHAR, ''))::INTEGER AS distance
    FROM parts
    WHERE starts_with(head, $head) AND starts_with(tail, coalesce($tail::VARCHAR, ''))
    UNION ALL
    -- A subagent's own part, as its agent shows it.
    SELECT *, 4 + (tail <> $head)::INTEGER FROM parts WHERE $tail::VARCHAR IS NULL AND starts_with(tail, $head)
)

SELECT runtime, session_id FROM matches QUALIFY distance = min(distance) OVER () ORDER BY started_at DESC, session_id, runtime
