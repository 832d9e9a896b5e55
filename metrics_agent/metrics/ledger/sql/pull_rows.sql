-- One repository's pull requests that are known from GitHub or git, or have spend or a task.
WITH spent AS (
    SELECT
        pr_number AS number, sum(COLUMNS(['cost_usd', 'tokens', 'calls', 'unpriced_calls'])),
        list(DISTINCT task_id) FILTER (task_id IS NOT NULL AND sha IS NOT NULL) AS committed
    FROM entries WHERE pr_number IS NOT NULL GROUP BY pr_number
),

named AS (
    SELECT number, list(task_id) AS tasks FROM pull_tasks GROUP BY number
),

numbers AS (
    SELECT number FROM ledger_pulls UNION SELECT number FROM spent UNION SELECT number FROM named
)

SELECT
    number, pull.title, pr_state AS state, pull.url, author, pull.head_branch, additions, deletions, pull.created_at, ended_at,
    list_sort([$prefix || task FOR task IN coalesce(tasks, committed, [])]) AS tasks,
    cost_usd, tokens, calls, unpriced_calls
FROM numbers
LEFT JOIN ledger_pulls AS pull USING (number)
LEFT JOIN own_pulls USING (number)
LEFT JOIN spent USING (number)
LEFT JOIN named USING (number)
