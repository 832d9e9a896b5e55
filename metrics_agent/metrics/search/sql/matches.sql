-- What has all of `$words`, with how closely its id matches `$typed`.
WITH candidates AS (
    FROM ({things})
    UNION ALL BY NAME
    SELECT unnest($other_kinds::VARCHAR[]) AS kind, unnest($other_ids::VARCHAR[]) AS id, unnest($other_titles::VARCHAR[]) AS title
),

-- Random ids hold many short words by chance, so only their beginning counts.
texts AS (
    SELECT
        *, kind IN ('commit', 'session') AS is_random,
        lower(concat_ws(' ', title, CASE WHEN NOT is_random THEN id END)) AS text, lower(id) AS lower_id
    FROM candidates
)

SELECT
    kind, id, repository, title, last_at, runtime,
    CASE WHEN lower_id IN ($typed, '#' || $typed) THEN 0 WHEN kind IN ('agent', 'person') THEN 1 ELSE 2 END AS distance,
    list_position(['agent', 'person', 'epic', 'task', 'pull request', 'commit', 'session', 'day'], kind) AS kind_rank
FROM texts
WHERE {has_words}
