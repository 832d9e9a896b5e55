-- How many tasks were completed in each window, as one list in the windows' order.
WITH windows AS (
    SELECT unnest($starts::TIMESTAMP[]) AS opens, unnest($ends::TIMESTAMP[]) AS closes, unnest(range(len($ends))) AS place
)

SELECT list((SELECT count(*) FROM closures_in(opens, closes) WHERE outcome = 'completed') ORDER BY place)
FROM windows
