-- Each piece's commit, and its task and pull request by the evidence in its session, in its parent's, or in the
-- commit's subject.
CREATE OR REPLACE TEMP TABLE labelled AS
WITH decided AS (
    SELECT piece, evidence, task_id, pr_number FROM own_evidence ANTI JOIN inherited USING (piece)
    UNION ALL BY NAME
    FROM inherited
),

subjects AS (
    SELECT subject AS name FROM made_commits
),

work AS (
    FROM spellings WHERE is_work
),

-- Work often begins on one branch, and is committed on a new one.
last_branches AS (
    SELECT stretch, arg_max(branch, last_at) AS last_branch FROM pieces WHERE made_sha IS NOT NULL GROUP BY stretch
),

named AS (
    SELECT name AS subject, min(task_id) AS subject_task
    FROM (FROM ids_in_names('subjects', 'work') JOIN work USING (id) QUALIFY is_epic = min(is_epic) OVER (PARTITION BY name))
    GROUP BY name HAVING count(DISTINCT task_id) = 1
)

SELECT
    pieces.* EXCLUDE (child, assigned_task), made_commits.* EXCLUDE (made_sha),
    coalesce(decided.task_id, subject_task) AS task_id,
    CASE WHEN decided.task_id IS NULL AND subject_task IS NOT NULL THEN 'subject' ELSE evidence END AS evidence,
    coalesce(commit_pr, pr_number) AS pr_number,
    coalesce(last_branch, branch) AS work_branch
FROM pieces
JOIN decided USING (piece)
LEFT JOIN made_commits USING (made_sha)
LEFT JOIN last_branches USING (stretch)
LEFT JOIN named USING (subject)
WHERE child IS NULL
