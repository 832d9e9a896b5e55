-- The ids of the table `tasks` that appear whole in each `name` of the table `names`, as `worktrees.ids_in` finds them.
CREATE OR REPLACE TEMP MACRO as_words(name) AS
'-' || regexp_replace(regexp_replace(replace(lower(name), '_', '-'), '\.(\D|$)|[^a-z0-9.-]', '--\1', 'g'), '\.(\D|$)', '--\1', 'g') || '-';

CREATE OR REPLACE TEMP MACRO ids_in_names(names, tasks) AS TABLE
WITH words AS (
    SELECT name, as_words(name) AS worded, unnest(list_distinct(string_split(worded, '-'))) AS word
    FROM (SELECT DISTINCT name FROM query_table(names))
),
found AS (
    SELECT name, id, as_words(id) AS worded_id
    FROM words
    JOIN query_table(tasks) ON word = regexp_extract(lower(id), '[a-z0-9]*(?:\.\d[a-z0-9]*)*$')
    WHERE len(word) > 0 AND contains(worded, worded_id)
)
-- `app-1` is not named by `web-app-1`, where that is a task too.
SELECT name, id FROM found
WHERE NOT EXISTS (FROM found AS longer WHERE longer.name = found.name AND longer.id <> found.id AND contains(longer.worded_id, found.worded_id));
