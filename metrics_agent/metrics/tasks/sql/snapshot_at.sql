-- The issues as one collection saw them.
CREATE OR REPLACE TEMP MACRO snapshot_at(collected_at) AS TABLE
FROM versions
WHERE seen_from <= collected_at AND (seen_until IS NULL OR seen_until > collected_at)
