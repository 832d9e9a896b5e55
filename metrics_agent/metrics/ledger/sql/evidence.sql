-- Each piece's task and pull request, by the strongest evidence in its own session.
-- A new kind of evidence also needs a line in task_sessions.sql.
CREATE OR REPLACE TEMP TABLE own_evidence AS
WITH located AS MATERIALIZED (
    SELECT
        piece, session, stretch, branch, first_at, assigned_task, worktree, branch IN (FROM trunks) IS NOT false AS is_on_trunk,
        -- Work that led to a commit of this repository is inside it, whatever its folder.
        made_sha IS NOT NULL OR places.is_inside AS is_inside
    FROM pieces LEFT JOIN places USING (folder)
),

-- A claim ends with the next at the latest, so only those of the last call that claimed can be held.
held AS (
    SELECT piece, count(DISTINCT lowered_id) AS claims_held, min(task_id) AS claimed_task, list(task_id) AS claimed_tasks
    FROM (
        FROM located
        ASOF JOIN (SELECT DISTINCT session, from_at AS claimed_at FROM claims) AS latest ON latest.session = located.session AND first_at >= claimed_at
        JOIN claims ON claims.session = located.session AND from_at = claimed_at
        WHERE first_at < until_at
        QUALIFY is_epic = min(is_epic) OVER (PARTITION BY piece)
    )
    GROUP BY piece
),

in_turn AS (
    SELECT piece, tasks_in_turn, turn_task
    FROM located ANTI JOIN coordination USING (stretch)
    ASOF JOIN (FROM turn_spans WHERE from_at < until_at) AS span ON span.session = located.session AND first_at >= from_at
    WHERE first_at < until_at
),

-- Names matter only where no single claim decides.
undecided AS MATERIALIZED (
    FROM located ANTI JOIN (FROM held WHERE claims_held = 1) USING (piece) WHERE is_inside
),

names AS (
    SELECT piece, unnest([branch, worktree]) AS name, unnest([true, false]) AS is_branch FROM undecided
),

work AS (
    FROM spellings WHERE is_work
),

-- In `epic/task`, the work is the task.
named AS (
    SELECT piece, list(DISTINCT task_id) AS named_tasks, bool_or(is_branch) AS is_named_by_branch, bool_or(NOT is_branch) AS is_named_by_worktree
    FROM (
        FROM names JOIN ids_in_names('names', 'work') USING (name) JOIN work USING (id)
        QUALIFY is_epic = min(is_epic) OVER (PARTITION BY piece)
    )
    GROUP BY piece
),

-- A branch's name may be used again, so a call belongs to the first of its pull requests that had not ended.
-- The last of them also takes the calls of the following day.
heads AS (
    SELECT
        head_branch AS branch, min(number) AS head_pr,
        CASE WHEN lead(ends_at) OVER (PARTITION BY head_branch ORDER BY ends_at) IS NULL
            THEN ends_at + INTERVAL 1 DAY - INTERVAL 1 MICROSECOND ELSE ends_at END AS until_at
    FROM (SELECT head_branch, number, coalesce(ended_at, 'infinity') AS ends_at FROM ledger_pulls)
    GROUP BY head_branch, ends_at
),

on_head AS (
    SELECT piece, head_pr
    FROM (FROM located WHERE is_inside AND NOT is_on_trunk) AS own
    ASOF JOIN heads ON heads.branch = own.branch AND first_at <= until_at
),

linked AS (
    SELECT piece, CASE WHEN count(*) = 1 THEN min(pr_number) END AS linked_pr
    FROM located JOIN links USING (session)
    WHERE first_at >= from_at AND first_at < until_at
      AND (located.branch IS NOT DISTINCT FROM links.branch OR is_on_trunk AND first_at < linked_at)
    GROUP BY piece
),

weighed AS (
    SELECT
        *,
        CASE
            WHEN NOT is_inside THEN 'outside'
            WHEN claims_held = 1 THEN CASE WHEN claimed_task IS NULL THEN 'unknown_task' ELSE 'claim' END
            WHEN claims_held > 1 THEN CASE WHEN len(list_intersect(claimed_tasks, named_tasks)) = 1 THEN 'claim' ELSE 'ambiguous' END
            WHEN turn_task IS NOT NULL THEN 'turn'
            -- In a worktree named `claude-s-3`, the task's id outweighs the agent's name.
            WHEN assigned_task IS NOT NULL AND NOT coalesce(is_named_by_worktree, false) THEN 'assignment'
            WHEN len(named_tasks) = 1 THEN CASE WHEN is_named_by_branch THEN 'branch' ELSE 'worktree' END
            WHEN len(named_tasks) > 1 THEN 'ambiguous'
            WHEN coalesce(head_pr, linked_pr) IS NOT NULL THEN 'pr'
            WHEN tasks_in_turn > 1 THEN 'ambiguous'
            WHEN is_inside IS NULL THEN 'no_folder'
            ELSE 'no_evidence'
        END AS evidence
    FROM located
    LEFT JOIN held USING (piece)
    LEFT JOIN in_turn USING (piece)
    LEFT JOIN named USING (piece)
    LEFT JOIN on_head USING (piece)
    LEFT JOIN linked USING (piece)
    LEFT JOIN (SELECT number, task_id AS pr_task FROM pull_tasks WHERE is_only_task) ON number = coalesce(head_pr, linked_pr)
)

SELECT
    piece, evidence,
    CASE evidence
        WHEN 'claim' THEN CASE WHEN claims_held = 1 THEN claimed_task ELSE list_intersect(claimed_tasks, named_tasks)[1] END
        WHEN 'turn' THEN turn_task
        WHEN 'assignment' THEN assigned_task
        WHEN 'pr' THEN pr_task
        ELSE CASE WHEN evidence IN ('branch', 'worktree') THEN named_tasks[1] END
    END AS task_id,
    CASE WHEN evidence NOT IN ('outside', 'unknown_task') THEN coalesce(head_pr, linked_pr) END AS pr_number,
    claims_held IS NOT NULL OR evidence = 'turn' AS is_claimed,
    concat(worktree, '/', branch) AS place
FROM weighed
