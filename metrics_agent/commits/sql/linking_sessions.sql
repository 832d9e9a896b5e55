-- Each session that was read on this machine, with the main session that it descends from. A cycle of parents has none.
-- One that was begun to carry out a plan descends from the one that made the plan.
CREATE OR REPLACE TEMP TABLE linking_tree AS
WITH RECURSIVE planners AS (
    SELECT runtime, session_id, lag(session_id) OVER (PARTITION BY runtime, plan_hash ORDER BY started_at, session_id) AS planner_id
    FROM sessions WHERE plan_hash IS NOT NULL
    QUALIFY began_with_plan AND started_at < lag(last_at) OVER (PARTITION BY runtime, plan_hash ORDER BY started_at, session_id) + INTERVAL 1 DAY
),
known AS MATERIALIZED (
    SELECT
        runtime, session_id, coalesce(parent_session_id, planner_id) AS parent_session_id, cwd, started_at, last_at, needs_linking,
        session_facts.parent_session_id IS NULL AS is_main
    FROM session_facts JOIN local_sessions USING (runtime, session_id) LEFT JOIN planners USING (runtime, session_id)
),
tree AS (
    SELECT *, session_id AS main_id FROM known
    WHERE parent_session_id IS NULL OR (runtime, parent_session_id) NOT IN (SELECT runtime, session_id FROM known)
    UNION ALL
    SELECT known.*, main_id FROM tree JOIN known ON known.runtime = tree.runtime AND known.parent_session_id = tree.session_id
)
FROM tree;

-- The families to link again: those that changed, and those that worked in the days before a newly read commit.
CREATE OR REPLACE TEMP TABLE linking_outdated AS
WITH families AS (
    SELECT runtime, main_id, min(started_at) AS started_at, max(last_at) AS last_at, bool_or(needs_linking) AS has_changed
    FROM linking_tree GROUP BY runtime, main_id
),
new_days AS (
    SELECT DISTINCT date_trunc('day', unnest([authored_at, committed_at])) AS day
    FROM git_commits SEMI JOIN local_commits USING (repo, sha)
    WHERE coalesce(collected_at > $read_until::TIMESTAMP, true)
)
SELECT runtime, main_id, started_at FROM families
WHERE has_changed OR $has_new_rules
   OR EXISTS (FROM new_days WHERE day BETWEEN started_at - INTERVAL 2 DAY AND last_at + $longest_wait);

DELETE FROM commit_links
WHERE (runtime, session_id) IN (SELECT runtime, session_id FROM linking_tree SEMI JOIN linking_outdated USING (runtime, main_id));

-- Only those with an edit or a commit need the rules. Numbered in order of time, neighbours share their candidates.
CREATE OR REPLACE TEMP TABLE linking_families AS
SELECT row_number() OVER (ORDER BY started_at, runtime, main_id) AS family, runtime, main_id
FROM linking_outdated
SEMI JOIN (
    FROM linking_tree SEMI JOIN (
        SELECT runtime, session_id FROM edits UNION SELECT runtime, session_id FROM session_events WHERE kind = 'commit'
    ) USING (runtime, session_id)
) USING (runtime, main_id);

-- The others made no edit. That is known only if their reader records edits, and one that records turns does.
INSERT INTO commit_links BY NAME
SELECT runtime, session_id, started_at, 'no_edits' AS evidence
FROM linking_tree
SEMI JOIN linking_outdated USING (runtime, main_id)
ANTI JOIN linking_families USING (runtime, main_id)
SEMI JOIN (SELECT runtime, session_id AS main_id FROM session_events WHERE kind = 'turn') USING (runtime, main_id)
