-- The branch of each pull request: as GitHub gives it, or else that of the session which opened it.
WITH on_github AS (
    SELECT number, head_branch AS branch, base_branch, merged_at, NULL::TIMESTAMP AS opened_at
    FROM pull_requests
    WHERE repo = $repo AND github_repo = $github_repo AND head_branch IS NOT NULL
),

-- An event without a tool call is a link to a pull request, which the session may only have looked at.
in_sessions AS (
    SELECT pr_number AS number, branch, min(happened_at) AS opened_at
    FROM session_events
    WHERE kind = 'pr' AND pr_number IS NOT NULL AND branch IS NOT NULL AND tool_call_id IS NOT NULL
      AND ($github_repo = '' OR list_contains($github_names, coalesce(lower(pr_repository), $github_repo)))
      AND pr_number NOT IN (SELECT number FROM on_github)
    GROUP BY pr_number, branch
)

SELECT number, branch, base_branch, epoch(merged_at)::BIGINT AS merged_at, epoch(opened_at)::BIGINT AS opened_at
FROM (FROM on_github UNION ALL BY NAME FROM in_sessions)
ORDER BY number
