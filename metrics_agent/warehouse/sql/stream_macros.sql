-- A cast straight to TIMESTAMP drops an offset silently. It is much the faster, so UTC times take it.
CREATE OR REPLACE TEMP MACRO utc_time(written) AS
CASE WHEN ends_with(written, '+00:00') THEN try_cast(written AS TIMESTAMP) ELSE try_cast(written AS TIMESTAMPTZ)::TIMESTAMP END;

-- Null for what is no count. A missing count is 0.
CREATE OR REPLACE TEMP MACRO a_count(written) AS
CASE WHEN written IS NULL THEN 0 WHEN try_cast(written AS BIGINT) BETWEEN 0 AND 1000000000000 THEN try_cast(written AS BIGINT) END;
