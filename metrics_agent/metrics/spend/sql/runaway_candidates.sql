-- The sessions that were active between $start and $end and spent enough to have run away, each with its subagents.
-- These are tables because DuckDB takes a recursive step to have millions of rows, and would index all calls instead.
CREATE OR REPLACE TEMP TABLE active_families AS
WITH RECURSIVE subagents AS MATERIALIZED (
    SELECT child.runtime, child.session_id, child.parent_session_id
    FROM session_facts AS child
    SEMI JOIN session_facts AS parent ON parent.runtime = child.runtime AND parent.session_id = child.parent_session_id
    WHERE child.parent_session_id IS NOT NULL
),

active AS (
    SELECT runtime, session_id FROM session_facts
    WHERE last_at >= $start AND started_at <= $end AND {chosen}
      -- Most sessions are cheap and have no relatives, and need not be followed up and down.
      AND (cost_usd >= $least_usd OR unpriced_calls > 0 OR parent_session_id IS NOT NULL
           OR session_id IN (SELECT parent_session_id FROM subagents))
      -- hermes-telemetry records no arguments, sizes or prompts, so only its failures can make a loop.
      AND (runtime <> 'hermes' OR failed_tool_calls - doubtful_failures >= $least_calls
           OR session_id IN (SELECT session_id FROM sessions WHERE source = 'hermes_state'))
),

-- The depth limits stop a cycle of parents.
upwards AS (
    SELECT runtime, session_id, session_id AS ancestor_id, 0 AS distance FROM active
    UNION ALL
    SELECT below.runtime, below.session_id, own.parent_session_id, distance + 1
    FROM upwards AS below
    JOIN subagents AS own ON own.runtime = below.runtime AND own.session_id = below.ancestor_id
    WHERE distance < 20
),

downwards AS (
    SELECT DISTINCT runtime, arg_max(ancestor_id, distance) AS root_id, root_id AS session_id, 0 AS depth
    FROM upwards GROUP BY runtime, upwards.session_id
    UNION ALL
    SELECT above.runtime, root_id, child.session_id, depth + 1
    FROM downwards AS above
    JOIN subagents AS child ON child.runtime = above.runtime AND child.parent_session_id = above.session_id
    WHERE depth < 20
)

SELECT DISTINCT runtime, root_id, session_id FROM downwards;

CREATE OR REPLACE TEMP TABLE runaway_candidates AS
FROM active_families SEMI JOIN (
    SELECT runtime, root_id
    FROM active_families JOIN session_facts USING (runtime, session_id)
    GROUP BY runtime, root_id
    HAVING sum(cost_usd) >= $least_usd OR sum(unpriced_calls) > 0
) USING (runtime, root_id)
