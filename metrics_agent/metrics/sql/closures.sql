-- One row each time a work item was closed. Deleting the task later does not take its row away.
CREATE OR REPLACE TEMP TABLE closures AS
WITH closes AS (
    SELECT
        id, title, priority, agent, created_at, closed_at, review_iterations, was_sent_back, failed_while_live,
        CASE WHEN is_marked_failed THEN 'failed' ELSE close_outcome END AS outcome,
        -- A task that was already active at the first collection has no observed start.
        coalesce(started_at, CASE WHEN first_seen_active > $first_collected_at THEN first_seen_active END) AS started_at,
        CASE WHEN NOT is_last_known THEN next_status_from END AS reopened_by
    FROM versions
    WHERE is_work_item AND status = 'closed' AND closed_at IS NOT NULL
    QUALIFY row_number() OVER (PARTITION BY id, closed_at ORDER BY seen_from DESC) = 1
),

bursts AS (
    SELECT *, coalesce(lead(closed_at, 19) OVER (ORDER BY closed_at, id) <= closed_at + INTERVAL 1 MINUTE, false) AS starts_burst
    FROM closes
),

flagged AS (
    SELECT *, bool_or(starts_burst) OVER (ORDER BY closed_at, id ROWS 19 PRECEDING) AS is_bulk
    FROM bursts
)

SELECT
    * EXCLUDE (starts_burst),
    coalesce(closed_at < created_at, false) AS closed_before_created,
    outcome = 'completed' AND NOT is_bulk AND NOT coalesce(closed_at < created_at, false) AS is_timed,
    CASE WHEN is_timed AND closed_at >= started_at THEN epoch(closed_at - started_at) / 60 END AS work_minutes,
    CASE WHEN is_timed THEN epoch(closed_at - created_at) / 60 END AS lead_minutes
FROM flagged
