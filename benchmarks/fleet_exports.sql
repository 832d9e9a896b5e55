SET enable_progress_bar = false;

CREATE MACRO root_of(id) AS split_part(id, '/', 1);
-- Ids of 128 random bits, because real ones do not compress either.
CREATE MACRO new_session_id(copy, id) AS md5(copy || root_of(id)) || id[len(root_of(id)) + 1:];
CREATE MACRO new_call_id(copy, id) AS CASE WHEN id IS NOT NULL THEN hex(hash(hash(copy, id))) || hex(hash(hash(id, copy))) END;
CREATE MACRO new_sha(copy, sha) AS md5(copy || sha[:7]) || '00000000';

CREATE TABLE machines AS SELECT range AS machine FROM range({machines});
CREATE TABLE last_day AS SELECT max(called_at)::DATE AS day FROM model_calls;

-- Which machines hold each copy of each session, with its subagents.
CREATE TABLE held AS
WITH roots AS (
    SELECT root_of(session_id) AS root FROM sessions GROUP BY root HAVING {with_last_day} OR min(started_at) < (FROM last_day)
),

copies AS (
    SELECT range AS copy, root, hash(range, root) AS draw
    FROM range((SELECT ceil({calls} / sum(calls))::BIGINT FROM model_calls)), roots
)

SELECT copy, root, (draw % {machines})::BIGINT AS machine FROM copies
UNION
SELECT copy, root, ((draw + 1) % {machines})::BIGINT FROM copies WHERE hash(draw) % 50 = 0;

-- Each session's new id is worked out once, and not for each of its rows.
CREATE TABLE held_sessions AS
SELECT copy, machine, session_id AS real_id, new_session_id(copy, session_id) AS new_id
FROM (SELECT DISTINCT session_id FROM sessions) JOIN held ON root = root_of(session_id)
ORDER BY machine;

CREATE TABLE held_commits AS
SELECT DISTINCT copy, machine, sha AS held_sha FROM commit_links JOIN held ON root = root_of(session_id) WHERE sha IS NOT NULL
ORDER BY machine;
