-- A fork copies its parent's records under later times, so a record stays with the session that had it first.
CREATE OR REPLACE TEMP TABLE merged AS
SELECT * REPLACE (max(last_read_at) OVER (PARTITION BY record_id, session_id) AS last_read_at)
FROM (
    SELECT * EXCLUDE (runtime, source) FROM limit_readings SEMI JOIN staged USING (record_id) WHERE source = $source
    UNION ALL BY NAME
    FROM staged
)
QUALIFY row_number() OVER (PARTITION BY record_id ORDER BY read_at, machine_id NULLS FIRST, session_id, home) = 1;

DELETE FROM limit_readings WHERE source = $source AND record_id IN (SELECT record_id FROM staged);
INSERT INTO limit_readings BY NAME SELECT $runtime AS runtime, $source AS source, * FROM merged;
