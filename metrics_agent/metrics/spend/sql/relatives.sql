-- The rows of `sessions` for some sessions' whole families: up to the topmost parent, and down from there.
WITH RECURSIVE above AS (
    SELECT unnest($runtimes::VARCHAR[]) AS runtime, unnest($ids::VARCHAR[]) AS session_id
    UNION
    SELECT runtime, parent_session_id FROM sessions JOIN above USING (runtime, session_id) WHERE parent_session_id IS NOT NULL
),

related AS (
    FROM above
    UNION
    SELECT child.runtime, child.session_id
    FROM sessions AS child JOIN related ON child.runtime = related.runtime AND child.parent_session_id = related.session_id
)

FROM sessions SEMI JOIN related USING (runtime, session_id)
