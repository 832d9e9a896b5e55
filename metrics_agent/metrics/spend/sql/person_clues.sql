-- What each session shows of its person: the machine, the home folder's user, and the author of most of its commits.
CREATE OR REPLACE TEMP TABLE person_clues AS
WITH homes AS (
    SELECT folder, coalesce(
        nullif(regexp_extract(replace(folder, '\', '/'), $home, 1), ''),
        CASE WHEN starts_with(folder || '/', '/root/') THEN 'root' END
    ) AS user_name
    FROM (SELECT DISTINCT folder FROM session_roots)
),

authored AS (
    SELECT runtime, root_id, author, count(DISTINCT sha) AS commits
    FROM commit_links JOIN git_commits USING (repo, sha) JOIN session_roots USING (runtime, session_id)
    WHERE author IS NOT NULL
    GROUP BY runtime, root_id, author
),

authors AS (
    SELECT runtime, root_id, arg_max(author, (commits, author)) AS author FROM authored GROUP BY runtime, root_id
),

seen AS (
    SELECT runtime, session_id, machine_id, machine_name, folder, user_name, author AS own_author
    FROM session_roots
    LEFT JOIN homes USING (folder)
    LEFT JOIN authors USING (runtime, root_id)
    LEFT JOIN session_machines USING (runtime, session_id)
),

-- A session that made no commit has the author of its folder, if only one has ever committed from there.
sole_authors AS (
    SELECT machine_id AS on_machine, folder AS in_folder, min(own_author) AS sole_author
    FROM seen GROUP BY machine_id, folder HAVING min(own_author) = max(own_author)
)

SELECT runtime, session_id, machine_id, machine_name, user_name, coalesce(own_author, sole_author) AS author,
    hash(machine_id, machine_name, user_name, author)::VARCHAR AS clue
FROM seen LEFT JOIN sole_authors ON in_folder = folder AND on_machine IS NOT DISTINCT FROM machine_id
