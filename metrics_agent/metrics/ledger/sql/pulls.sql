-- Each pull request as it stood at `$now`.
CREATE OR REPLACE TEMP TABLE ledger_pulls AS
SELECT
    number, title, url, head_branch, created_at, is_revert,
    coalesce(merged_at, CASE WHEN own_pulls.state = 'CLOSED' THEN closed_at END) AS end_at,
    CASE WHEN end_at <= $now THEN end_at END AS ended_at,
    CASE WHEN ended_at IS NULL THEN 'open' WHEN merged_at IS NOT NULL THEN 'merged' ELSE 'closed' END AS pr_state,
    true AS is_from_github
FROM own_pulls
WHERE created_at <= $now;

-- Git knows the merged ones too. A squashed commit has the pull request's title, and a merge commit only its branch.
INSERT INTO ledger_pulls BY NAME
SELECT
    pr_number AS number, min(landed_at) AS ended_at, 'merged' AS pr_state, false AS is_from_github,
    arg_max(regexp_replace(subject, '^Merge pull request #\d+ from [^/]*/| *\(#\d+\)$', ''), (committed_at, subject)) AS title
FROM commit_outcomes AS outcome
LEFT JOIN git_commits AS landing ON landing.repo = outcome.repo AND landing.sha = landed_as
WHERE outcome.repo = $repo AND landed_at <= $now AND pr_number IS NOT NULL AND pr_number NOT IN (SELECT number FROM ledger_pulls)
GROUP BY pr_number;

-- The trunk branches. Everyone works on these, so they identify no pull request.
CREATE OR REPLACE TEMP TABLE trunks AS
SELECT unnest(['main', 'master', 'develop', 'dev', 'trunk', 'HEAD', '']) AS branch
UNION SELECT coalesce(mode(base_branch), '') FROM own_pulls;

-- Each pull request's tasks, by its best kind of evidence.
CREATE OR REPLACE TEMP TABLE pull_tasks AS
WITH known_links AS MATERIALIZED (
    SELECT runtime, session_id, happened_at, pr_number
    FROM session_events JOIN ledger_pulls ON number = pr_number
    -- A session is also linked to a pull request that it only looks at.
    WHERE ($github_repo = '' OR coalesce(lower(pr_repository), $github_repo) IN $github_names)
      AND created_at BETWEEN happened_at - INTERVAL 10 MINUTE AND happened_at + INTERVAL 10 MINUTE
),

opened_under_claim AS (
    SELECT link.pr_number AS number, claim.lowered_id
    FROM known_links AS link
    ASOF JOIN (
        SELECT runtime, session_id, happened_at, CASE WHEN count(*) = 1 AND min(kind) = 'claim' THEN min(lower(task_id)) END AS lowered_id
        FROM session_events
        SEMI JOIN known_links USING (runtime, session_id)
        WHERE kind IN ('claim', 'close', 'release') AND succeeded
        GROUP BY runtime, session_id, happened_at
    ) AS claim USING (runtime, session_id, happened_at)
),

branch_claims AS (
    SELECT branch, happened_at, id
    FROM session_events JOIN ledger_tasks ON lowered_id = lower(task_id)
    WHERE kind = 'claim' AND succeeded AND is_work AND branch NOT IN (FROM trunks) AND branch IN (SELECT head_branch FROM ledger_pulls)
),

-- The tasks that were claimed on its branch in the two days before it. They count only if there is just one, so two of
-- them say as much as all would.
claimed_on_branch AS (
    SELECT number, [min(id) OVER days_before, max(id) OVER days_before] AS ids
    FROM (FROM branch_claims UNION ALL BY NAME SELECT number, head_branch AS branch, created_at AS happened_at FROM ledger_pulls WHERE is_from_github)
    WINDOW days_before AS (PARTITION BY branch ORDER BY happened_at RANGE INTERVAL 2 DAY PRECEDING)
    QUALIFY number IS NOT NULL AND ids[1] IS NOT NULL
),

first_claims AS (
    SELECT lower(task_id) AS lowered_id, min(happened_at) AS claimed_at
    FROM session_events
    WHERE kind = 'claim' AND succeeded AND lowered_id IN (SELECT lower(id) FROM pull_mentions WHERE how IN ('claimed', 'mentioned'))
    GROUP BY lowered_id
),

weighed AS (
    SELECT number, id, CASE WHEN how = 'mentioned' THEN 3 ELSE 1 END AS rank
    FROM pull_mentions
    JOIN ledger_tasks AS task USING (id)
    LEFT JOIN ledger_pulls AS pull USING (number)
    LEFT JOIN first_claims USING (lowered_id)
    WHERE CASE
        -- "A duplicate, see #7" names someone else's work.
        WHEN how IN ('named by task', 'closes its issue') THEN ending IS DISTINCT FROM 'dropped' OR pr_state = 'closed'
        -- A revert repeats the title and the branch of the work that it undoes.
        WHEN is_revert AND closed_at < pull.created_at THEN false
        -- A pull request that was merged before the task was claimed may only have filed the task.
        WHEN pr_state = 'merged' AND ended_at < claimed_at AND (closed_at IS NULL OR closed_at > claimed_at) THEN false
        WHEN how = 'claimed' THEN pull.created_at IS NOT NULL
        -- A mention alone does not end a task that an agent holds.
        ELSE task.created_at <= pull.created_at AND coalesce(closed_at >= pull.created_at - INTERVAL 1 DAY, claimed_at IS NULL)
    END
    UNION
    SELECT number, id, 2 FROM opened_under_claim JOIN ledger_tasks USING (lowered_id) WHERE is_work
    UNION
    SELECT number, unnest(ids), 2 FROM claimed_on_branch
),

best AS (
    SELECT DISTINCT number, id, rank FROM weighed QUALIFY rank = min(rank) OVER (PARTITION BY number)
)

SELECT number, id AS task_id, count(*) OVER (PARTITION BY number) = 1 AS is_only_task
FROM best
QUALIFY is_only_task OR rank = 1
