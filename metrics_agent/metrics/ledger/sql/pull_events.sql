-- What happened to one pull request, oldest first.
WITH pull AS (
    FROM ledger_pulls WHERE number = $number
),

reviews AS (
    SELECT unnest(reviews, recursive := true) FROM own_pulls WHERE number = $number
),

drafts AS (
    SELECT unnest(drafts, recursive := true) FROM own_pulls WHERE number = $number
),

moments AS (
    SELECT min(first_at) AS "at", 0 AS place, 'first call' AS event, NULL::VARCHAR AS detail FROM entries WHERE pr_number = $number
    UNION ALL SELECT created_at, 1, 'opened', NULL FROM pull
    UNION ALL SELECT began_at, 2, 'made a draft', NULL FROM drafts
    UNION ALL SELECT ended_at, 3, 'ready for review', NULL FROM drafts
    UNION ALL SELECT submitted_at, 4, lower(replace(state, '_', ' ')), reviewer FROM reviews
    UNION ALL SELECT ended_at, 5, pr_state, NULL FROM pull
)

SELECT "at", event, detail FROM moments WHERE "at" <= $now ORDER BY "at", place, detail
