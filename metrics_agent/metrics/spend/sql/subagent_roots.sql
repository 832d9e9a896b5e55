-- Each subagent, with the id and the first folder of the session that began its family. One whose parent was never
-- read is left out, and stands for itself.
CREATE OR REPLACE TEMP TABLE subagent_roots AS
WITH RECURSIVE subagents AS MATERIALIZED (
    -- Where Hermes' two databases name different parents, the plugin's wins, as in session_facts.sql.
    SELECT runtime, session_id, coalesce(max(parent_session_id) FILTER (source = 'hermes_telemetry'), max(parent_session_id)) AS parent_id
    FROM {sessions}
    WHERE parent_session_id IS NOT NULL
    GROUP BY runtime, session_id
),

-- The depth limit stops a cycle of parents.
ancestors AS (
    SELECT runtime, session_id, parent_id AS ancestor_id, 1 AS distance FROM subagents
    UNION ALL
    SELECT below.runtime, below.session_id, above.parent_id, distance + 1
    FROM ancestors AS below
    JOIN subagents AS above ON above.runtime = below.runtime AND above.session_id = below.ancestor_id
    WHERE distance < 100
),

parents AS (
    SELECT runtime, session_id AS ancestor_id, max(cwd) AS folder
    FROM {sessions} WHERE session_id IN (SELECT parent_id FROM subagents)
    GROUP BY runtime, session_id
)

SELECT runtime, session_id, arg_max(ancestor_id, distance) AS root_id, arg_max(folder, distance) AS root_folder
FROM ancestors JOIN parents USING (runtime, ancestor_id)
GROUP BY runtime, session_id
