-- The collections dated after now: when they begin and end, how long they went on, and the last one before them.
WITH later AS (
    SELECT collected_at, newest_at, source, collected_at - lag(collected_at) OVER (ORDER BY collected_at) AS pause
    FROM collections WHERE collected_at > $now
),

first_reads AS (SELECT arg_min(newest_at, collected_at) AS newest_at FROM later GROUP BY source)

SELECT
    min(collected_at) AS first_at,
    max(collected_at) AS last_at,
    coalesce(sum(epoch(pause)) FILTER (pause <= $longest_pause), 0) AS seconds_spanned,
    (SELECT max(collected_at) FROM collections WHERE collected_at BETWEEN $earliest AND $now) AS previous_at,
    -- The newest record that each source held when it was first read.
    (SELECT max(newest_at) FROM first_reads) AS first_saw
FROM later
