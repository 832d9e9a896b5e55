-- The work that landed while the tracker was silent: since its last change, and at most in any earlier silence.
WITH changes AS (
    SELECT DISTINCT changed_at
    FROM (SELECT unnest([created_at, updated_at, started_at, closed_at]) AS changed_at FROM issue_versions WHERE repo = $repo AND NOT is_report)
    WHERE changed_at <= $last_change
),

silences AS (
    SELECT changed_at AS from_at, lead(changed_at, 1, $until) OVER (ORDER BY changed_at) AS until_at
    FROM changes
    QUALIFY until_at - from_at >= $long_silence AND until_at > $last_change - $remembered
),

closed_tasks AS (SELECT lower(id) AS id, closed_at FROM issues WHERE repo = $repo AND status = 'closed'),

work AS (
    SELECT sha, pr_number, subject, authored_at AS begun_at, landed_at
    FROM commit_outcomes JOIN git_commits USING (repo, sha)
    WHERE repo = $repo AND landed_by = 'ancestry' AND len(parents) = 1 AND NOT contains(coalesce(author, ''), '[bot]')
    UNION ALL
    SELECT DISTINCT NULL, number, title, created_at, merged_at
    FROM pull_requests WHERE repo = $repo AND merged_at IS NOT NULL AND NOT author_is_bot
),

in_silences AS (
    SELECT from_at, sha, pr_number, regexp_extract_all(lower(subject), '\w+(?:[-.]\w+)+') AS names
    FROM silences JOIN work ON begun_at > from_at AND landed_at > from_at + $wrapping_up AND landed_at <= until_at
),

-- Work on a task that was closed beforehand is in the tracker, however late it lands.
tracked AS (
    SELECT from_at, names
    FROM (SELECT from_at, names, unnest(names) AS id FROM in_silences) JOIN closed_tasks USING (id)
    WHERE closed_at <= from_at
),

counts AS (
    SELECT from_at = $last_change AS is_current, count(DISTINCT sha) AS commits, count(DISTINCT pr_number) AS pulls
    FROM in_silences ANTI JOIN tracked USING (from_at, names)
    GROUP BY from_at
)

SELECT
    coalesce(max(commits) FILTER (is_current), 0) AS commits,
    coalesce(max(pulls) FILTER (is_current), 0) AS pulls,
    coalesce(max(commits) FILTER (NOT is_current), 0) AS commits_before,
    coalesce(max(pulls) FILTER (NOT is_current), 0) AS pulls_before
FROM counts
