-- A tool call's event is identified by that call, even if a compaction has stored it again with a later time.
-- A commit is stored when it is asked for, and again with its result. The row that knows most replaces the others.
CREATE OR REPLACE TEMP TABLE merged AS
WITH known AS (
    SELECT rowid AS stored_row, * EXCLUDE (runtime, source, called_at, cwd, branch)
    FROM session_events
    WHERE source = $source AND session_id IN (SELECT session_id FROM staged)
)
SELECT * REPLACE (min(happened_at) OVER same_event AS happened_at), row_number() OVER best_first = 1 AS is_best
FROM (FROM known UNION ALL BY NAME FROM staged)
WINDOW
    same_event AS (PARTITION BY session_id, kind, position, pr_number, coalesce(tool_call_id, happened_at::VARCHAR)),
    best_first AS (
        same_event
        ORDER BY commit_sha IS NULL, succeeded IS NULL, finished_at, subject_hash IS NULL, assignee IS NULL,
            stored_row IS NULL, happened_at
    );

DELETE FROM session_events WHERE rowid IN (SELECT stored_row FROM merged WHERE NOT is_best);

INSERT INTO session_events BY NAME
SELECT $runtime AS runtime, $source AS source, * EXCLUDE (stored_row, is_best)
FROM merged
WHERE is_best AND stored_row IS NULL AND (kind <> 'commit' OR succeeded IS NOT false);
