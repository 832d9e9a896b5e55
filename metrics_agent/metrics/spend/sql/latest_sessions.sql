-- The sessions that were active in the window, latest first. A subagent is listed only if its parent was never read.
SELECT runtime, session_id, count(*) OVER () AS session_count
FROM session_facts AS own
WHERE started_at < $end AND started_at <= $now AND last_at >= $start AND coalesce(profile = $profile::VARCHAR, $profile IS NULL)
    AND NOT EXISTS (FROM session_facts AS parent WHERE parent.runtime = own.runtime AND parent.session_id = own.parent_session_id)
ORDER BY least(last_at, $now) DESC, session_id, runtime
