CREATE OR REPLACE TEMP TABLE merged AS
SELECT session_id, arg_max(title, (is_chosen, is_new)) AS title, bool_or(is_chosen) AS is_chosen
FROM (
    SELECT session_id, title, is_chosen, true AS is_new FROM staged
    UNION ALL
    SELECT session_id, title, is_chosen, false FROM session_titles SEMI JOIN staged USING (session_id) WHERE runtime = $runtime
)
GROUP BY session_id;

DELETE FROM session_titles WHERE runtime = $runtime AND session_id IN (SELECT session_id FROM merged);
INSERT INTO session_titles BY NAME SELECT $runtime AS runtime, * FROM merged
