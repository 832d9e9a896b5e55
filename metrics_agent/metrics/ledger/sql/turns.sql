-- The rest of each turn in which a session claimed or closed a task. The calls up to the turn's first claim or close
-- belong to that task, and so do those up to a later close. The calls after a close stay with the closed task.
-- `task_id` is null where several tasks fit, or an unknown one.
CREATE OR REPLACE TEMP TABLE turn_spans AS
WITH in_turns AS (
    SELECT
        *,
        -- `gt done` names no task.
        coalesce(task_id, CASE WHEN kind = 'close' AND lowered_id IS NULL
            THEN last_value(CASE WHEN kind = 'claim' THEN task_id END IGNORE NULLS) OVER so_far END) AS meant_task,
        -- To put off or drop a task that the session never held is no work on it.
        kind = 'claim' OR NOT is_giving_up OR bool_or(kind = 'claim') OVER (PARTITION BY session, lowered_id) AS is_work
    FROM task_commands
    WHERE kind IN ('claim', 'close') AND turn_from IS NOT NULL
    WINDOW so_far AS (PARTITION BY session ORDER BY happened_at, position)
),

marks AS (
    SELECT
        session, turn_from, turn_until, called_at,
        list(DISTINCT meant_task) FILTER (kind = 'claim') AS claimed, list(DISTINCT meant_task) FILTER (kind = 'close') AS closed
    -- An epic that is closed along with its last task takes nothing from it.
    FROM (FROM in_turns WHERE is_work QUALIFY is_epic = min(is_epic) OVER (PARTITION BY session, turn_from))
    GROUP BY session, turn_from, turn_until, called_at
),

spans AS (
    SELECT
        session, coalesce(lag(called_at) OVER in_turn + INTERVAL 1 MICROSECOND, turn_from) AS from_at,
        called_at + INTERVAL 1 MICROSECOND AS until_at,
        CASE WHEN lag(called_at) OVER in_turn IS NULL THEN coalesce(closed, claimed) ELSE coalesce(closed, lag(closed) OVER in_turn) END AS tasks
    FROM marks
    WINDOW in_turn AS (PARTITION BY session, turn_from ORDER BY called_at)
    UNION ALL
    SELECT session, max(called_at) + INTERVAL 1 MICROSECOND, turn_until, arg_max_null(closed, called_at)
    FROM marks GROUP BY session, turn_from, turn_until
)

SELECT session, from_at, until_at, len(tasks) AS tasks_in_turn, CASE WHEN len(tasks) = 1 THEN tasks[1] END AS turn_task
FROM spans WHERE len(tasks) > 1 OR tasks[1] IS NOT NULL;

-- The stretches in which a session handled several tasks and edited nothing.
CREATE OR REPLACE TEMP TABLE coordination AS
SELECT stretch
FROM stretches JOIN task_commands USING (session)
WHERE commit_evidence = 'no_edits' AND called_at >= from_at AND called_at < until_at AND NOT is_epic
GROUP BY stretch HAVING count(DISTINCT lowered_id) > 1
