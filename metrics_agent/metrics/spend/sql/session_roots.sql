-- Each session, with the id and the first folder of the session that began its family of subagents.
CREATE OR REPLACE TEMP TABLE {table} AS
WITH RECURSIVE stated AS (
    -- Where Hermes' two databases name different parents, the plugin's wins, as in session_facts.sql.
    SELECT
        runtime, session_id, max(cwd) AS folder,
        coalesce(max(parent_session_id) FILTER (source = 'hermes_telemetry'), max(parent_session_id)) AS parent_id
    FROM {sessions}
    GROUP BY runtime, session_id
),

-- The depth limit stops a cycle of parents.
ancestors AS (
    SELECT runtime, session_id, parent_id AS ancestor_id, 1 AS distance FROM stated WHERE parent_id IS NOT NULL
    UNION ALL
    SELECT below.runtime, below.session_id, above.parent_id, distance + 1
    FROM ancestors AS below
    JOIN stated AS above ON above.runtime = below.runtime AND above.session_id = below.ancestor_id
    WHERE above.parent_id IS NOT NULL AND distance < 100
),

-- A subagent whose parent was never read stands for itself.
tops AS (
    SELECT below.runtime, below.session_id, arg_max(ancestor_id, distance) AS root_id, arg_max(folder, distance) AS root_folder
    FROM ancestors AS below
    JOIN stated AS above ON above.runtime = below.runtime AND above.session_id = below.ancestor_id
    GROUP BY below.runtime, below.session_id
)

SELECT runtime, session_id, coalesce(root_id, session_id) AS root_id, coalesce(root_folder, folder) AS folder
FROM stated LEFT JOIN tops USING (runtime, session_id)
