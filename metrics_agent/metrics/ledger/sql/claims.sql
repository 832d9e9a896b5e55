-- The sessions' commands, with the task that each names. Issues that are not work, such as a molecule's steps, are
-- claimed and closed in passing, so they are left out and end no claim.
CREATE OR REPLACE TEMP TABLE task_commands AS
SELECT
    commands.* REPLACE (coalesce(task.lowered_id, commands.lowered_id) AS lowered_id), turn_from, turn_until,
    coalesce(task.is_epic, false) AS is_epic, is_inside IS NOT false OR made_sha IS NOT NULL AS is_here,
    is_release OR coalesce(ending = 'dropped', false) AS is_giving_up,
    CASE WHEN is_here THEN task.id END AS task_id, CASE WHEN is_here THEN task.closed_at END AS task_closed_at
FROM commands
LEFT JOIN places USING (folder)
LEFT JOIN spellings ON spellings.id = commands.lowered_id
LEFT JOIN ledger_tasks AS task ON task.id = spellings.task_id
ASOF LEFT JOIN turns ON turns.session = commands.session AND called_at >= turn_from
LEFT JOIN stretches ON stretches.session = commands.session AND called_at >= from_at AND called_at < until_at
WHERE coalesce(task.is_work, NOT contains(commands.lowered_id, '-wisp-'), true);

-- When each session held each claim. A claim of an unknown task has no `task_id`. Claims made by one call overlap.
CREATE OR REPLACE TEMP TABLE claims AS
-- An agent that names an assignee and goes on to edit has named itself. A shell's writes may only brief a worker.
WITH last_edits AS (
    SELECT session, turn_until, max(tool_calls.called_at) AS edited_at
    FROM (SELECT DISTINCT session, turn_from, turn_until FROM task_commands WHERE assignee IS NOT NULL)
    JOIN ledger_sessions USING (session)
    JOIN tool_calls USING (runtime, session_id)
    WHERE kind = 'edit' AND regexp_matches(tool, '(?i)edit|write|patch|replace|create') AND called_at BETWEEN turn_from AND turn_until
    GROUP BY session, turn_until
),

made AS MATERIALIZED (
    SELECT
        row_number() OVER () AS claim, session, is_epic, coalesce(lowered_id, '?') AS lowered_id, task_id, task_closed_at, happened_at, position, called_at AS from_at,
        min(called_at) OVER next_claim AS next_at, min(turn_from) OVER next_claim AS next_turn_from,
        CASE WHEN assignee IS NOT NULL AND NOT coalesce(edited_at > happened_at, false) THEN turn_until END AS handed_over_at
    FROM task_commands LEFT JOIN last_edits USING (session, turn_until)
    WHERE kind = 'claim'
    WINDOW next_claim AS (PARTITION BY session ORDER BY called_at GROUPS BETWEEN 1 FOLLOWING AND 1 FOLLOWING)
),

closes AS MATERIALIZED (
    FROM task_commands WHERE kind = 'close'
),

-- `gt done` names no task, and closes whatever its session holds.
unnamed_closes AS (
    SELECT session, happened_at, position, called_at FROM closes WHERE lowered_id IS NULL
),

-- `rival_at` is set where the task's next close is by another session.
closes_here AS (
    SELECT
        lowered_id, happened_at, position, coalesce(session, 0) AS closer, happened_at AS closed_here_at,
        CASE WHEN lead(closer) OVER in_order <> closer THEN lead(happened_at) OVER in_order END AS rival_at
    FROM closes WHERE is_here AND lowered_id IS NOT NULL
    WINDOW in_order AS (PARTITION BY lowered_id ORDER BY happened_at, position, closer)
),

-- The first later close: by the same session, by another, or unnamed. Claims and closes are sorted together, since a
-- join would pair each claim of a task with each of its closes.
closed AS (
    SELECT claim, min(closed_at) + INTERVAL 1 MICROSECOND AS closed_at
    FROM (
        SELECT claim, min(called_at) OVER later AS closed_at
        FROM (
            SELECT session, lowered_id, happened_at, position, claim FROM made
            UNION ALL BY NAME
            SELECT session, lowered_id, happened_at, position, called_at FROM closes
        )
        WINDOW later AS (PARTITION BY session, lowered_id ORDER BY happened_at DESC, position DESC, claim NULLS LAST ROWS UNBOUNDED PRECEDING)
        QUALIFY claim IS NOT NULL
        UNION ALL
        SELECT claim, CASE WHEN last_value(closer IGNORE NULLS) OVER later = session THEN min(rival_at) OVER later ELSE min(closed_here_at) OVER later END
        FROM (SELECT session, lowered_id, happened_at, position, claim FROM made UNION ALL BY NAME FROM closes_here)
        WINDOW later AS (PARTITION BY lowered_id ORDER BY happened_at DESC, position DESC, closer DESC NULLS FIRST ROWS UNBOUNDED PRECEDING)
        QUALIFY claim IS NOT NULL
        UNION ALL
        SELECT claim, min(called_at) OVER (PARTITION BY session ORDER BY happened_at DESC, position DESC, claim NULLS LAST ROWS UNBOUNDED PRECEDING)
        FROM (
            SELECT session, happened_at, position, claim FROM made SEMI JOIN unnamed_closes USING (session)
            UNION ALL BY NAME
            FROM unnamed_closes
        )
        QUALIFY claim IS NOT NULL
    )
    GROUP BY claim
)

SELECT
    session, lowered_id, task_id, is_epic, from_at,
    least(
        next_at, handed_over_at,
        -- The next claim takes its whole turn, unless this one is closed in it first.
        CASE WHEN next_turn_from > from_at AND coalesce(closed_at > next_at + INTERVAL 1 MICROSECOND, true) THEN next_turn_from END,
        coalesce(closed_at, CASE WHEN task_closed_at > happened_at THEN task_closed_at + $unseen_close_grace END, 'infinity')
    ) AS until_at
FROM made LEFT JOIN closed USING (claim);

-- A link to a pull request covers the calls that led up to it, and those that follow on its branch, unless they lead to another.
-- It stops at any claim or close.
CREATE OR REPLACE TEMP TABLE links AS
WITH firsts AS (
    SELECT session, pr_number, min(called_at) AS called_at, arg_min(branch, called_at) AS branch
    FROM task_commands LEFT JOIN ledger_pulls ON number = pr_number
    -- A link to a pull request that had already ended means that the session only looked at it.
    WHERE kind = 'pr' AND is_here AND coalesce(happened_at < ended_at + INTERVAL 10 MINUTE, true)
    GROUP BY session, pr_number
),
steps AS (
    SELECT session, called_at, CASE WHEN count(*) = 1 THEN min(pr_number) END AS pr_number, min(branch) AS branch, 1 AS place
    FROM firsts GROUP BY session, called_at
    UNION ALL
    SELECT session, called_at, NULL, NULL, CASE kind WHEN 'claim' THEN 0 ELSE 2 END
    FROM task_commands SEMI JOIN firsts USING (session) WHERE kind IN ('claim', 'close')
),
bounds AS (
    SELECT *, called_at + to_microseconds((place > 0)::INTEGER) AS cut_at FROM steps
)
SELECT
    session, pr_number, branch, cut_at AS linked_at,
    lag(cut_at, 1, '-infinity'::TIMESTAMP) OVER in_order AS from_at,
    CASE WHEN lead(place) OVER in_order = 1 AND lead(branch) OVER in_order IS NOT DISTINCT FROM branch THEN cut_at ELSE lead(cut_at, 1, 'infinity'::TIMESTAMP) OVER in_order END AS until_at
FROM bounds
WINDOW in_order AS (PARTITION BY session ORDER BY called_at, place)
QUALIFY pr_number IS NOT NULL
