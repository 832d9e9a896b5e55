-- Adds to the warehouse's totals what hooks have seen and it has not.
WITH uncollected AS (
    SELECT session, task, at, usd - collected_usd AS usd FROM calls WHERE usd > collected_usd + 1e-8
),

by_scope AS (
    SELECT 'session' AS scope, session AS name, usd FROM uncollected
    UNION ALL
    SELECT 'task', task, usd FROM uncollected WHERE task IS NOT NULL
    UNION ALL
    SELECT 'quarter', CAST(at / 900 AS INTEGER), usd FROM uncollected
)

INSERT INTO totals
SELECT scope, name, sum(usd) FROM by_scope WHERE true GROUP BY scope, name
ON CONFLICT DO UPDATE SET usd = usd + excluded.usd
