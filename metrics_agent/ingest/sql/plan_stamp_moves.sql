-- Gives each wrong time in `stamps` a new one. They stay in order, a microsecond apart.
CREATE OR REPLACE TEMP TABLE stamp_moves AS
WITH right_stamps AS (
    SELECT min(stamp) AS first_at, max(stamp) AS last_at FROM stamps WHERE stamp BETWEEN $earliest AND $now
),

-- A collection cannot have come before the records that it saw.
seen AS (SELECT max(newest_at) AS newest_at FROM collections WHERE collected_at > $now AND newest_at <= $now),

-- Times from the future take the earliest that they can have been, so that no old read passes for fresh.
bounds AS (
    SELECT
        coalesce(first_at, $now - INTERVAL 1 SECOND) AS before_at,
        greatest(coalesce(last_at, $now - INTERVAL 1 SECOND), newest_at) AS after_at
    FROM right_stamps, seen
)

SELECT stamp, after_at + to_microseconds(row_number() OVER (ORDER BY stamp)) AS moved_to
FROM stamps, bounds WHERE stamp > $now
UNION ALL
SELECT stamp, before_at - to_microseconds(row_number() OVER (ORDER BY stamp DESC))
FROM stamps, bounds WHERE stamp < $earliest
