-- The incoming rows, under the keys that their repositories have here.
CREATE OR REPLACE TEMP TABLE offered AS
WITH matches AS (
    SELECT unnest($machines::VARCHAR[]) AS machine, unnest($theirs::VARCHAR[]) AS repo, unnest($ours::VARCHAR[]) AS our_key
)

SELECT incoming.* REPLACE (coalesce(our_key, incoming.repo) AS repo)
FROM incoming LEFT JOIN (SELECT DISTINCT ON (machine, repo) * FROM matches) USING (machine, repo)
