-- For each session with one of `$ids`: the ids that sort next to its own, which share the longest prefixes with it.
WITH wanted AS (
    SELECT unnest($ids::VARCHAR[]) AS session_id
),

alike AS (
    SELECT runtime, session_id, split_part(session_id, '/', 1) AS head, session_id[length(head) + 2:] AS tail
    FROM session_facts
    -- Only ids that begin alike matter, and splitting all the others would be the slowest step.
    WHERE left(session_id, $shared) IN (SELECT left(session_id, $shared) FROM wanted)
),

heads AS (
    SELECT head, [lag(head) OVER sorted, lead(head) OVER sorted] AS other_heads
    FROM (SELECT DISTINCT head FROM alike)
    WINDOW sorted AS (ORDER BY head)
),

tails AS (
    SELECT head, tail, [lag(tail) OVER sorted, lead(tail) OVER sorted] AS other_tails
    FROM (SELECT DISTINCT head, tail FROM alike WHERE head IN (SELECT split_part(session_id, '/', 1) FROM wanted))
    WINDOW sorted AS (PARTITION BY head ORDER BY tail)
)

SELECT runtime, session_id, other_heads, other_tails
FROM alike SEMI JOIN wanted USING (session_id) JOIN heads USING (head) JOIN tails USING (head, tail)
