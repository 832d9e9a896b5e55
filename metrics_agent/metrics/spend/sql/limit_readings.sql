-- The readings of each account's latest window of each limit, oldest first.
WITH newest AS (
    SELECT runtime, machine_id AS machine, home, max(read_at) AS newest_at FROM limit_readings WHERE read_at <= $now GROUP BY ALL
),
-- A limit that a folder's last two weeks of readings lack is forgotten once it has reset.
readings AS (
    SELECT limit_readings.* REPLACE (CASE WHEN last_read_at <= $now THEN last_read_at ELSE read_at END AS last_read_at),
        -- Some versions of Codex say 299 minutes for 300.
        round(window_minutes / 5) AS length
    FROM limit_readings JOIN newest USING (runtime, home)
    WHERE machine IS NOT DISTINCT FROM machine_id AND read_at <= $now
        AND greatest(last_read_at, resets_at) >= newest_at - INTERVAL 14 DAYS
),
with_users AS (
    SELECT readings.*, nullif(lower(regexp_extract(replace(cwd, '\', '/'), $home, 1)), '') AS user_name
    FROM readings LEFT JOIN session_facts USING (runtime, session_id)
),
-- One folder is one person's, unless the sessions of several were gathered in it.
with_accounts AS (
    SELECT * REPLACE (CASE WHEN users > 1 AND login IS NULL THEN user_name END AS user_name)
    FROM with_users
    JOIN (SELECT runtime, machine_id AS machine, home, count(DISTINCT user_name) AS users FROM with_users GROUP BY ALL) AS homes
        USING (runtime, home)
    WHERE machine IS NOT DISTINCT FROM machine_id
)
SELECT runtime, machine_id, home, login, user_name, limit_id, length,
    origin, window_minutes, used_percent, resets_at, read_at, last_read_at
FROM with_accounts
WINDOW one_limit AS (PARTITION BY runtime, machine_id, home, login, user_name, limit_id, length)
-- A reset time moves by a second or so between answers, and by more where it was given in seconds from now.
QUALIFY last_read_at = max(last_read_at) OVER one_limit
    OR abs(epoch(resets_at) - epoch(arg_max_null(resets_at, last_read_at) OVER one_limit)) <= 600
ORDER BY read_at, used_percent
