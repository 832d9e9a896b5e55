-- For the families numbered `$first` to `$last`: their edits and commit commands, and the commits that may be theirs.
CREATE OR REPLACE TEMP TABLE linking_members AS
SELECT family, runtime, session_id, CASE WHEN session_id <> main_id THEN parent_session_id END AS parent_id, is_main, started_at, last_at, cwd
FROM linking_tree JOIN linking_families USING (runtime, main_id)
WHERE family BETWEEN $first AND $last;

SET VARIABLE linking_span = (
    SELECT {'first': min(started_at) - $clock_error, 'last': max(last_at) + $longest_wait}
    FROM linking_tree SEMI JOIN linking_members USING (runtime, session_id)
);

-- All sessions' edits of that time, since another session may have the better claim to a commit. A resumed session's
-- copy of an edit has no tool call.
CREATE OR REPLACE TEMP TABLE linking_all_edits AS
SELECT runtime, main_id, session_id, edited_at, file, added || [~line FOR line IN removed] AS lines
FROM edits
JOIN linking_tree USING (runtime, session_id)
SEMI JOIN (FROM tool_calls WHERE coalesce(outcome, 'ok') = 'ok') USING (source, session_id, tool_call_id)
WHERE edited_at BETWEEN getvariable('linking_span').first - $longest_wait AND getvariable('linking_span').last;

CREATE OR REPLACE TEMP TABLE linking_edits AS
SELECT family, session_id, edited_at, file, lines FROM linking_all_edits JOIN linking_members USING (runtime, session_id);

CREATE OR REPLACE TEMP TABLE linking_history AS
SELECT repo, sha, authored_at, committed_at, subject_hash, len(parents) > 1 AS is_merge
FROM git_commits
WHERE committed_at >= getvariable('linking_span').first AND authored_at <= getvariable('linking_span').last;

-- Each commit that a command of any session may have made.
CREATE OR REPLACE TEMP TABLE linking_made AS
WITH commands AS MATERIALIZED (
    SELECT
        events.rowid AS command, runtime, main_id, commit_sha, subject_hash, happened_at AS began_at,
        -- A command without a result may be waiting for a person's permission.
        coalesce(finished_at, happened_at + $short_wait) AS ended_at
    FROM session_events AS events JOIN linking_tree USING (runtime, session_id)
    WHERE kind = 'commit' AND succeeded IS NOT false
      AND happened_at BETWEEN getvariable('linking_span').first AND getvariable('linking_span').last
),
pairs AS (
    -- Seven digits recur in a large repository, but not within a day.
    SELECT command, repo, sha, 1 AS strength
    FROM commands JOIN linking_history ON sha[:7] = commit_sha[:7]
    WHERE starts_with(sha, commit_sha) AND committed_at BETWEEN began_at - INTERVAL 1 DAY AND ended_at + INTERVAL 1 DAY
    UNION ALL
    -- A rebase keeps the author's time, and an amend has the committer's.
    SELECT command, repo, sha, 2
    FROM commands JOIN linking_history USING (subject_hash)
    WHERE authored_at BETWEEN began_at - $clock_error AND ended_at + $clock_error
       OR committed_at BETWEEN began_at - $clock_error AND ended_at + $clock_error
    UNION ALL
    -- Git counts whole seconds.
    SELECT command, repo, sha, 3
    FROM commands
    JOIN (SELECT repo, sha, unnest([authored_at, committed_at]) AS made_at FROM linking_history WHERE NOT is_merge)
        ON made_at BETWEEN began_at - INTERVAL 1 SECOND AND ended_at
)
SELECT runtime, main_id, command, repo, sha, min(strength) AS strength
FROM pairs JOIN commands USING (command)
GROUP BY runtime, main_id, command, repo, sha
QUALIFY min(strength) = min(min(strength)) OVER (PARTITION BY command);

-- Some agents write a call's usage after its commands.
CREATE OR REPLACE TEMP TABLE linking_commands AS
SELECT
    family, events.rowid AS command, session_id, happened_at AS began_at, greatest(called_at, happened_at) AS asked_at,
    succeeded IS true AS has_succeeded
FROM session_events AS events JOIN linking_members USING (runtime, session_id)
WHERE kind = 'commit' AND succeeded IS NOT false;

CREATE OR REPLACE TEMP TABLE linking_commits AS
WITH changes AS MATERIALIZED (
    SELECT repo, sha, authored_at, committed_at, file, added || [~line FOR line IN removed] AS lines
    FROM git_changes JOIN linking_history USING (repo, sha)
    WHERE NOT is_merge
),
edited_lines AS (
    SELECT runtime, main_id, file, line, min(edited_at) AS first_at, max(edited_at) AS last_at
    FROM (SELECT *, unnest(lines) AS line FROM linking_all_edits)
    GROUP BY ALL
),
same_lines AS MATERIALIZED (
    SELECT runtime, main_id, repo, sha, file, line, count(*) OVER (PARTITION BY runtime, main_id, repo, sha) AS part
    FROM edited_lines
    JOIN (SELECT * EXCLUDE (lines), unnest(lines) AS line FROM changes WHERE file IN (SELECT file FROM linking_edits)) USING (file, line)
    WHERE committed_at >= first_at - $clock_error AND authored_at <= last_at + $longest_wait
),
by_lines AS MATERIALIZED (
    SELECT family, repo, sha, file, list(line) AS lines, count(*) FILTER (part = largest_part) AS uncontested_lines
    FROM (SELECT *, max(part) OVER (PARTITION BY repo, sha, file, line) AS largest_part FROM same_lines)
    JOIN linking_families USING (runtime, main_id)
    WHERE family BETWEEN $first AND $last
    GROUP BY family, repo, sha, file
),
by_commands AS MATERIALIZED (
    SELECT family, repo, sha, map(list(command), list(['commit_hash', 'commit_subject', 'commit_time'][strength])) AS commands
    FROM linking_made JOIN linking_commands USING (command)
    GROUP BY family, repo, sha
),
candidates AS MATERIALIZED (
    SELECT family, repo, sha FROM by_lines
    UNION SELECT family, repo, sha FROM by_commands
    UNION SELECT family, repo, sha FROM linking_edits JOIN changes USING (file)
    WHERE authored_at BETWEEN edited_at - $clock_error AND edited_at + $short_wait
),
-- Files in different folders may have one name.
by_files AS (
    SELECT family, repo, sha, map(list(file), list(coalesce(lines, []))) AS shared, sum(uncontested_lines) AS uncontested_lines
    FROM (SELECT DISTINCT family, repo, sha, file FROM candidates JOIN changes USING (repo, sha) SEMI JOIN linking_edits USING (family, file))
    LEFT JOIN by_lines USING (family, repo, sha, file)
    GROUP BY family, repo, sha
),
sizes AS (
    SELECT repo, sha, count(DISTINCT file) AS file_count, sum(len(lines)) AS line_count FROM changes GROUP BY repo, sha
)
SELECT
    family, repo, sha, authored_at, committed_at, coalesce(file_count, 0) AS file_count, coalesce(line_count, 0) AS line_count,
    coalesce(shared, map()) AS shared, coalesce(uncontested_lines, 0) AS uncontested_lines, coalesce(commands, map()) AS commands,
    commands IS NULL AND (repo, sha) IN (SELECT repo, sha FROM linking_made WHERE strength < 3) AS is_made_elsewhere
FROM candidates
JOIN linking_history USING (repo, sha)
LEFT JOIN sizes USING (repo, sha)
LEFT JOIN by_files USING (family, repo, sha)
LEFT JOIN by_commands USING (family, repo, sha)
