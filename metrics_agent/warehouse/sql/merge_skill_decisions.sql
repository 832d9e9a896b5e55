-- Equal rows are different messages, so it is the surplus over what is stored that is new.
INSERT INTO skill_decisions BY NAME
WITH numbered AS (
    SELECT *, row_number() OVER (PARTITION BY path, date_trunc('minute', decided_at), top_skill, injected ORDER BY decided_at) AS nth
    FROM staged
),

-- A spreadsheet drops the seconds and rounds the scores of a file that it saves again.
stored AS (
    SELECT date_trunc('minute', decided_at) AS minute, top_skill AS skill, injected AS was_injected, count(*) AS copies
    FROM skill_decisions
    WHERE decided_at IS NOT NULL
    GROUP BY ALL
)

SELECT numbered.* EXCLUDE (nth)
FROM numbered
LEFT JOIN stored ON minute = date_trunc('minute', decided_at) AND skill IS NOT DISTINCT FROM top_skill AND was_injected = injected
WHERE nth > coalesce(copies, 0);
