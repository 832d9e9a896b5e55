CREATE OR REPLACE TEMP TABLE counted AS
WITH landed_links AS (
    SELECT DISTINCT runtime, session_id, repo, sha, current_sha, landed_as, landed_at, committed_at
    FROM commit_links
    SEMI JOIN local_sessions USING (runtime, session_id)
    JOIN commit_outcomes USING (repo, sha)
    JOIN git_commits USING (repo, sha)
    WHERE landed_as IS NOT NULL
),

written AS (
    SELECT runtime, session_id, tool_call_id, edited_at, file, unnest(added) AS line
    FROM edits
    SEMI JOIN landed_links USING (runtime, session_id)
    SEMI JOIN (FROM tool_calls WHERE outcome IS NULL OR outcome = 'ok') USING (runtime, session_id, tool_call_id)
),

committed AS (
    SELECT repo, sha, file, unnest(added) AS line FROM git_changes SEMI JOIN landed_links USING (repo, sha)
),

-- A line counts once for each landing, for the edit that first wrote it.
agent_lines AS (
    SELECT landed_links.*, tool_call_id, edited_at, line
    FROM landed_links JOIN committed USING (repo, sha) JOIN written USING (runtime, session_id, file, line)
    WHERE edited_at <= committed_at + INTERVAL 1 MINUTE
    QUALIFY row_number() OVER (
        PARTITION BY repo, landed_as, file, line ORDER BY edited_at, committed_at, session_id, sha, tool_call_id
    ) = 1
),

-- A cherry-pick that was later merged with its original changed the branch once.
on_default AS (
    SELECT repo, sha, landed_as, landed_at
    FROM commit_outcomes JOIN git_commits USING (repo, sha)
    WHERE landed_by = 'ancestry' AND landed_at >= (SELECT min(landed_at) FROM landed_links)
    QUALIFY row_number() OVER (PARTITION BY repo, coalesce(patch_id, sha), authored_at ORDER BY landed_at, sha) = 1
),

default_changes AS NOT MATERIALIZED (FROM git_changes JOIN on_default USING (repo, sha)),

-- How many more files each landing left the line in. Files are not told apart, so a moved line lives on.
balances AS (
    SELECT repo, line, landed_as, landed_at, sum(step) AS balance
    FROM (
        SELECT repo, landed_as, landed_at, unnest(added) AS line, 1 AS step FROM default_changes
        UNION ALL SELECT repo, landed_as, landed_at, unnest(removed), -1 FROM default_changes
    )
    SEMI JOIN agent_lines USING (repo, line)
    GROUP BY repo, line, landed_as, landed_at
),

-- A line that its own branch removed again, or only moved, never landed.
fates AS (
    SELECT own.repo, own.line, own.landed_as, sum(later.balance) > 0 AS is_alive
    FROM balances AS own
    JOIN balances AS later
      ON later.repo = own.repo AND later.line = own.line
     AND later.landed_at BETWEEN own.landed_at AND own.landed_at + to_days($days)
    WHERE own.balance > 0
    GROUP BY own.repo, own.line, own.landed_as
),

models AS (
    SELECT tool.runtime, tool.session_id, tool_call_id, min(model) AS model
    FROM tool_calls AS tool
    SEMI JOIN agent_lines USING (runtime, session_id, tool_call_id)
    JOIN model_calls AS call ON (call.runtime, call.session_id, call.call_id) = (tool.runtime, tool.session_id, tool.model_call_id)
    GROUP BY tool.runtime, tool.session_id, tool_call_id
),

-- Without all diffs of those days, as in a partial clone, a removal could be missed.
unread AS (
    SELECT repo, landed_at AS unread_at FROM on_default SEMI JOIN (FROM local_commits WHERE NOT has_diff) USING (repo, sha)
),

counts AS (
    SELECT
        runtime, session_id, repo, sha, coalesce(models.model, session_facts.model) AS model, landed_at,
        max(edited_at) AS edited_at, count(*) AS lines_landed, count(*) FILTER (is_alive) AS alive
    FROM agent_lines
    JOIN fates USING (repo, line, landed_as)
    LEFT JOIN models USING (runtime, session_id, tool_call_id)
    LEFT JOIN session_facts USING (runtime, session_id)
    GROUP BY ALL
)

SELECT
    * EXCLUDE (alive), $now AS counted_at,
    CASE WHEN landed_at + to_days($days) <= $now AND NOT EXISTS (
        FROM unread WHERE unread.repo = counts.repo AND unread_at BETWEEN landed_at AND landed_at + to_days($days)
    ) THEN alive END AS lines_alive
FROM counts;

DELETE FROM line_survival WHERE (runtime, session_id) IN (SELECT runtime, session_id FROM local_sessions);

INSERT INTO line_survival BY NAME FROM counted
