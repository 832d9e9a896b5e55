-- A subagent runs where its parent does, so their shared branch is not its own evidence against the parent's claim.
CREATE OR REPLACE TEMP MACRO inherits(own, parent) AS
NOT own.is_claimed AND (
    own.evidence IN ('no_evidence', 'no_folder') AND parent.evidence NOT IN ('no_evidence', 'no_folder')
    OR own.evidence <> 'outside' AND parent.is_claimed AND own.place = parent.place
)
AND NOT coalesce(list_has_any(own.closed_tasks, [parent.task_id, '']), false)
AND NOT coalesce(parent.closed_at > parent.first_at AND own.first_at > parent.closed_at + getvariable('unseen_close_grace'), false);

CREATE OR REPLACE TEMP TABLE inherited AS
WITH RECURSIVE of_family AS MATERIALIZED (
    FROM pieces WHERE child IS NOT NULL OR session IN (SELECT child FROM spawns)
),

closed_before AS (
    SELECT piece, list(coalesce(task_id, CASE WHEN lowered_id IS NULL THEN '' END)) AS closed_tasks
    FROM of_family JOIN marks USING (session)
    WHERE kind = 'close' AND called_at < first_at
    GROUP BY piece
),

own AS MATERIALIZED (
    SELECT session, child, first_at, own_evidence.*, closed_tasks, closed_at
    FROM of_family
    JOIN own_evidence USING (piece)
    LEFT JOIN closed_before USING (piece)
    LEFT JOIN ledger_tasks ON id = task_id
),

-- What each subagent's parent was working on, from the top down. A ring of parents is never reached.
handed_down AS (
    SELECT child, first_at, place, evidence, task_id, pr_number, is_claimed, closed_at
    FROM own WHERE child IS NOT NULL AND session NOT IN (SELECT child FROM spawns)
    UNION ALL
    SELECT own.child, own.first_at, own.place, unnest(CASE
        WHEN inherits(own, parent) THEN (parent.evidence, parent.task_id, parent.pr_number, parent.is_claimed, parent.closed_at)
        ELSE (own.evidence, own.task_id, own.pr_number, own.is_claimed, own.closed_at)
    END::STRUCT(evidence VARCHAR, task_id VARCHAR, pr_number BIGINT, is_claimed BOOLEAN, closed_at TIMESTAMP))
    FROM handed_down AS parent JOIN own ON own.session = parent.child
    WHERE own.child IS NOT NULL
)

SELECT
    own.piece, parent.task_id, coalesce(parent.pr_number, own.pr_number) AS pr_number,
    CASE WHEN parent.task_id IS NOT NULL OR parent.evidence = 'pr' THEN 'parent' ELSE parent.evidence END AS evidence
FROM own JOIN handed_down AS parent ON parent.child = own.session
WHERE own.child IS NULL AND inherits(own, parent)
