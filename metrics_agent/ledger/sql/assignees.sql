-- When each assignee held exactly one active task. While one is held, the running sum of numbers is its number.
CREATE OR REPLACE TEMP TABLE assignments AS
WITH spans AS MATERIALIZED (
    SELECT
        row_number() OVER () AS number, id, lower(assignee) AS assignee,
        CASE WHEN previous_seen_from IS NULL OR NOT is_active OR started_at > previous_seen_from
            THEN coalesce(started_at, CASE WHEN is_active THEN status_held_from END) ELSE status_held_from END AS held_from,
        CASE WHEN is_active THEN coalesce(next_status_from, seen_until, 'infinity') ELSE closed_at END AS held_until
    FROM versions
    WHERE is_work_item AND assignee IS NOT NULL AND (
        is_active OR status = 'closed' AND started_at > coalesce(previous_seen_from, '-infinity')
    ) AND held_from < least(held_until, $now) AND held_until > $start - INTERVAL 30 DAY
),

steps AS (
    SELECT assignee, from_at,
        sum(sum(step)) OVER so_far AS held, sum(sum(step * number)) OVER so_far AS number
    FROM (SELECT assignee, number, unnest([held_from, held_until]) AS from_at, unnest([1, -1]) AS step FROM spans)
    GROUP BY assignee, from_at
    WINDOW so_far AS (PARTITION BY assignee ORDER BY from_at)
)

SELECT steps.assignee, from_at, CASE WHEN held = 1 THEN id END AS task_id
FROM steps LEFT JOIN spans ON spans.number = steps.number::BIGINT;

-- The assignee that a folder names: by role/name anywhere in it, by a part of its own, or in its worktree's name.
CREATE OR REPLACE TEMP TABLE folder_assignees AS
WITH assignees AS (
    SELECT DISTINCT assignee, string_split(trim(assignee, '/'), '/') AS parts, parts[-1] AS name FROM assignments
),
words AS (
    SELECT *, unnest(list_distinct(regexp_split_to_array(lower(folder), '[^\pL\pN]+'))) AS word FROM places WHERE is_inside
),
matches AS (
    SELECT
        folder, assignee,
        CASE
            WHEN len(parts) > 2 AND contains(lower(folder) || '/', '/' || array_to_string(parts, '/') || '/') THEN 4
            WHEN len(parts) > 1 AND contains(lower(folder) || '/', '/' || array_to_string(parts[-2:], '/') || '/') THEN 3
            -- src/frontend is a part of the code, whatever an agent is called.
            WHEN contains(regexp_replace(own_part, '/(?:src|lib|apps?|packages|services|tests?)/.*', '') || '/', '/' || name || '/') THEN 2
            WHEN contains(as_words(worktree), as_words(name)) THEN 1
        END * 1000 + len(name) AS fit
    FROM words JOIN assignees ON word = regexp_extract(name, '[\pL\pN]+$')
    QUALIFY fit = max(fit) OVER (PARTITION BY folder)
)
SELECT folder, min(assignee) AS assignee FROM matches GROUP BY folder HAVING count(*) = 1
