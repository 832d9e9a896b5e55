-- Agents' landed lines in `commit_family`, counted as survival.sql does.
WITH counts AS (
    SELECT *, lines_alive IS NOT NULL AND landed_at + to_days($days) <= $now AS is_finished
    FROM line_survival SEMI JOIN commit_family USING (repo, sha)
    WHERE landed_at <= $now
)

SELECT
    coalesce(sum(lines_landed) FILTER (is_finished), 0) AS lines_landed,
    coalesce(sum(lines_alive) FILTER (is_finished), 0) AS lines_alive,
    coalesce(sum(lines_landed) FILTER (NOT is_finished), 0) AS lines_unfinished,
    NULL AS cost_usd
FROM counts
HAVING count(*) > 0
