-- These sessions, each with all the subagents below it that had begun by `$now`. The union stops a cycle of parents.
CREATE OR REPLACE TABLE scratch.families AS
WITH RECURSIVE members AS (
    SELECT unnest($runtimes::VARCHAR[]) AS runtime, unnest($ids::VARCHAR[]) AS top_id, top_id AS session_id
    UNION
    SELECT members.runtime, top_id, child.session_id
    FROM members
    JOIN session_facts AS child ON child.runtime = members.runtime AND child.parent_session_id = members.session_id
    WHERE child.started_at <= $now
)

SELECT
    runtime, top_id, session_id, parent_session_id, model, cwd, profile, started_at, least(last_at, $now) AS last_at,
    CASE
        WHEN last_at > $now OR {is_running} THEN 'running'
        WHEN status IN ('running', 'open') THEN 'stale'
        ELSE status
    END AS status
FROM members JOIN session_facts USING (runtime, session_id);

-- Only the calls from the families' first one on need to be read whole.
SET VARIABLE first_family_call = (SELECT min(called_at) FROM model_calls WHERE session_id IN (SELECT session_id FROM families));

CREATE OR REPLACE TEMP TABLE family_calls AS
FROM model_calls JOIN (SELECT runtime, top_id, session_id FROM families) USING (runtime, session_id)
WHERE session_id IN (SELECT session_id FROM families) AND called_at BETWEEN getvariable('first_family_call') AND $now;

-- What each member spent itself. A session without a call has no known cost.
CREATE OR REPLACE TEMP TABLE members AS
WITH spent AS (
    SELECT
        runtime, top_id, session_id, sum(cost_usd) AS cost_usd, sum(calls) AS calls, max(called_at) AS last_call_at,
        sum(input_tokens + cache_read_tokens + cache_write_tokens + output_tokens) AS tokens,
        sum(CASE WHEN cost_usd IS NULL THEN calls ELSE 0 END) AS unpriced_calls
    FROM family_calls
    GROUP BY runtime, top_id, session_id
)
FROM families LEFT JOIN spent USING (runtime, top_id, session_id)
