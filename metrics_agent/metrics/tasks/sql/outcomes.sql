-- What became of tasks in the window: one row for each agent, and one with a null agent for all of them.
WITH active_spells AS (
    SELECT
        id, agent,
        CASE WHEN started_at >= coalesce(previous_seen_from, started_at) THEN started_at ELSE status_held_from END AS active_from,
        coalesce(next_status_from, seen_until, 'infinity') AS active_until
    FROM versions
    WHERE is_work_item AND is_active

    UNION ALL

    -- Work that began and ended between two collections, or before the first.
    SELECT id, agent, started_at, CASE WHEN status = 'closed' THEN greatest(closed_at, started_at) ELSE started_at END
    FROM versions
    WHERE is_work_item AND NOT is_active AND started_at >= coalesce(previous_seen_from, started_at)
),

events AS (
    SELECT
        id, agent, true AS is_assigned, true AS is_closed, outcome, is_bulk, closed_before_created, work_minutes, lead_minutes,
        CASE WHEN outcome <> 'dropped' THEN review_iterations END AS review_iterations, was_sent_back
    FROM closures_in($start, $end)

    UNION ALL BY NAME
    SELECT id, agent, true AS is_failure FROM failures_in($start, $end)

    UNION ALL BY NAME
    SELECT id, agent, true AS is_assigned FROM active_spells WHERE active_from < $end AND active_until >= $start
)

-- Counting a list is much quicker to set up than count(DISTINCT), which builds tables of its own.
SELECT
    agent,
    coalesce(list_unique(list(id) FILTER (is_assigned)), 0) AS assigned,
    count(*) FILTER (is_closed) AS closed,
    count(*) FILTER (outcome = 'completed') AS completed,
    count(*) FILTER (outcome = 'dropped') AS dropped,
    coalesce(list_unique(list(id) FILTER (is_failure)), 0) AS failed,
    count(*) FILTER (is_bulk) AS bulk_closed,
    count(*) FILTER (closed_before_created) AS closed_before_created,
    avg(work_minutes) AS work_mean,
    median(work_minutes) AS work_median,
    count(work_minutes) AS work_n,
    avg(lead_minutes) AS lead_mean,
    median(lead_minutes) AS lead_median,
    count(lead_minutes) AS lead_n,
    count(review_iterations) AS reviewed,
    count(*) FILTER (review_iterations <= 1 AND outcome = 'completed' AND NOT was_sent_back) AS passed_first_review,
    avg(review_iterations) AS mean_review_iterations
FROM events
GROUP BY ROLLUP (agent)
ORDER BY completed DESC, assigned DESC, agent
