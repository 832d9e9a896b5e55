-- One row each time a work item was closed. Deleting the task later does not take its row away.
CREATE OR REPLACE TEMP TABLE closures AS
WITH last_sightings AS MATERIALIZED (
    SELECT
        repo, id, title, priority, agent, created_at, started_at, closed_at, review_iterations, was_sent_back, failed_while_live,
        seen_from,
        CASE WHEN is_marked_failed THEN 'failed' ELSE close_outcome END AS outcome,
        CASE WHEN NOT is_last_known THEN next_status_from END AS reopened_by
    FROM versions
    WHERE is_work_item AND status = 'closed' AND closed_at IS NOT NULL
    QUALIFY row_number() OVER (PARTITION BY id, closed_at ORDER BY seen_from DESC) = 1
),

-- After a reopening, work starts anew.
reopened AS (
    SELECT id, closed_at, lag(closed_at) OVER (PARTITION BY id ORDER BY closed_at) AS closed_before
    FROM last_sightings WHERE id IN (SELECT id FROM versions WHERE status = 'closed' AND NOT is_last_known)
),

rounds AS NOT MATERIALIZED (
    SELECT * EXCLUDE (closed_before), coalesce(closed_before, '-infinity') AS round_from
    FROM last_sightings LEFT JOIN reopened USING (id, closed_at)
),

-- A first sighting tells when work began only if the collection before it was recent.
frequent_collections AS (
    SELECT collected_at
    FROM collections
    WHERE repo = $repo AND source = 'beads' AND outcome = 'ok'
    QUALIFY collected_at - lag(collected_at) OVER (ORDER BY collected_at) <= INTERVAL 150 MINUTE
),

observed_starts AS (
    SELECT rounds.id, rounds.closed_at, active.seen_from AS first_seen_active
    FROM rounds
    ASOF JOIN (SELECT id, seen_from FROM versions WHERE is_active AND NOT is_last_known) AS active
        ON active.id = rounds.id AND round_from < active.seen_from
    WHERE active.seen_from < rounds.seen_from AND active.seen_from IN (FROM frequent_collections)
),

closes AS (
    SELECT
        * EXCLUDE (seen_from, round_from, started_at, first_seen_active),
        CASE WHEN started_at > round_from THEN started_at ELSE first_seen_active END AS started_at
    FROM rounds
    LEFT JOIN observed_starts USING (id, closed_at)
),

-- Twenty closes within a minute are a bulk close. Only the times are sorted, which is far quicker than whole rows.
bursts AS MATERIALIZED (
    SELECT closed_at, row_number() OVER in_order AS place, lead(closed_at, 19) OVER in_order <= closed_at + INTERVAL 1 MINUTE AS starts_burst
    FROM last_sightings
    WINDOW in_order AS (ORDER BY closed_at)
),

bulk_times AS (
    SELECT closed_at FROM bursts WHERE place IN (SELECT unnest(range(place, place + 20)) FROM bursts WHERE starts_burst)
),

flagged AS (
    SELECT *, closed_at IN (FROM bulk_times) AS is_bulk FROM closes
)

SELECT
    *,
    coalesce(closed_at < created_at, false) AS closed_before_created,
    outcome = 'completed' AND NOT is_bulk AND NOT coalesce(closed_at < created_at, false) AS is_timed,
    CASE WHEN is_timed AND closed_at >= started_at THEN epoch(closed_at - started_at) / 60 END AS work_minutes,
    CASE WHEN is_timed THEN epoch(closed_at - created_at) / 60 END AS lead_minutes
FROM flagged
