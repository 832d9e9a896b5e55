-- Machines use the same paths for different logs. Undated rows that it has from others cannot be told from ours.
CREATE OR REPLACE TEMP TABLE staged AS
SELECT * REPLACE ($machine || ':' || path AS path) FROM incoming WHERE decided_at IS NOT NULL OR starts_with(path, '/');

DELETE FROM skill_decisions WHERE decided_at IS NULL AND starts_with(path, $machine || ':')
