-- A request is written before its call and again after it, and a store may have been copied. The latest revision wins,
-- and of two copies of it, the one that a newer metrics-agent read, with more columns.
CREATE OR REPLACE TEMP TABLE merged AS
FROM (FROM runtime_requests SEMI JOIN staged USING (id) UNION ALL BY NAME FROM staged)
QUALIFY row_number() OVER (PARTITION BY id ORDER BY revision DESC, has_usage IS NULL) = 1;

DELETE FROM runtime_requests WHERE id IN (SELECT id FROM merged);
INSERT INTO runtime_requests BY NAME FROM merged ORDER BY requested_at;
