-- What each of `$texts` is the id of. Commits and sessions are also known by how their ids begin.
WITH things AS NOT MATERIALIZED ({things}),

-- `shop#12`, `shop@1a2b3c4` and `codex:1a2b3c4d` say where the thing is, and `PARENT/AGENT` is a subagent.
typed AS (
    SELECT
        text, lower(text) AS whole,
        nullif(regexp_extract(whole, '^(.+)(?:#\d+|@[0-9a-f]+)$', 1), '') AS place,
        regexp_extract(whole, '#\d+$') AS pull,
        regexp_extract(whole, '^(?:.+@)?([0-9a-f]{{7,}})$', 1) AS sha,
        CASE WHEN list_contains($runtimes, split_part(text, ':', 1)) THEN regexp_extract(text, ':(.*)', 1) ELSE text END AS session,
        split_part(session, '/', 1) AS head, session[length(head) + 2:] AS tail
    FROM (SELECT unnest($texts::VARCHAR[]) AS text)
),

found AS (
    SELECT text, kind, id, repository, id = text AS is_whole
    FROM typed JOIN things ON lower(id) = whole WHERE kind IN ('task', 'epic')

    UNION ALL

    SELECT text, kind, id, repository, true
    FROM typed JOIN things ON id = pull WHERE kind = 'pull request' AND coalesce(place = lower(repository), true)

    UNION ALL

    SELECT text, kind, id, NULL, id = sha
    FROM typed JOIN things ON id[:7] = sha[:7] WHERE kind = 'commit' AND starts_with(id, sha)

    UNION ALL

    -- A session that two runtimes share an id for keeps the runtime that was typed.
    SELECT text, kind, text[:length(text) - length(session)] || id, NULL, id = session
    FROM typed JOIN things ON split_part(id, '/', 1)[:8] = head[:8]
    WHERE kind = 'session' AND starts_with(id, head) AND contains(id, '/') = (tail <> '')
        AND starts_with(id[length(split_part(id, '/', 1)) + 2:], tail)
),

closest AS (
    SELECT DISTINCT * FROM found QUALIFY is_whole = max(is_whole) OVER (PARTITION BY text)
)

-- A text that could mean several things identifies none.
SELECT text, kind, id, repository FROM closest QUALIFY count(*) OVER (PARTITION BY text) = 1
