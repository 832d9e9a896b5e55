-- `shop-a1.4` has the prefix `shop-` and the suffix `a1.4`.
CREATE OR REPLACE TEMP MACRO suffix_of(id) AS split_part(id, '-', -1);
CREATE OR REPLACE TEMP MACRO prefix_of(id) AS id[:len(id) - len(suffix_of(id))];

-- Each issue as it stood at `$now`. One that was first seen later counts as open, unless it had been closed by then.
CREATE OR REPLACE TEMP TABLE ledger_tasks AS
SELECT
    id, lower(id) AS lowered_id, title, created_at, started_at, is_epic, is_work_item OR is_epic AS is_work,
    nullif(agent, 'unassigned') AS agent,
    [edge.target FOR edge IN edges IF edge.type = 'parent-child'] AS parents,
    false AS is_ticket, status_from <= $now AS is_known,
    CASE WHEN is_known THEN status END AS status,
    CASE WHEN is_known AND NOT is_live THEN status_from END AS closed_at,
    CASE
        WHEN NOT is_known THEN NULL
        WHEN is_marked_failed THEN 'failed'
        WHEN NOT is_live THEN coalesce(close_outcome, 'completed')
        WHEN is_last_known AND seen_until <= $now THEN 'deleted'
    END AS ending
FROM versions
WHERE (previous_seen_from IS NULL OR is_known) AND coalesce(later_status_from > $now, true) AND coalesce(created_at <= $now, true);

-- If no task has vanished, the next step need not look at any id.
SET VARIABLE has_vanished_tasks = (SELECT count(*) > 0 FROM versions WHERE is_last_known AND seen_until IS NOT NULL);

-- A task that vanished while its twin appeared under another prefix was renamed, not deleted.
CREATE OR REPLACE TEMP TABLE renamed_tasks AS
SELECT old.id AS old_id, new.id
FROM (FROM versions WHERE is_last_known AND seen_until IS NOT NULL) AS old
JOIN (FROM versions WHERE is_last_known AND seen_until IS NULL) AS new
    ON new.created_at = old.created_at AND suffix_of(new.id) = suffix_of(old.id)
WHERE getvariable('has_vanished_tasks') AND prefix_of(old.id) NOT IN (SELECT prefix_of(id) FROM versions WHERE seen_until IS NULL);

DELETE FROM ledger_tasks WHERE id IN (SELECT old_id FROM renamed_tasks)
