-- The stretches that go to the repository of their commit. One tracker may hold the tasks of several repositories, so
-- a stretch stays with a task that only the folder's repository knows.
CREATE OR REPLACE TABLE scratch.committed_stretches AS
SELECT runtime, session_id, stretch_from, commit_repo
FROM all_candidate_entries
WHERE commit_repo IS NOT NULL
GROUP BY runtime, session_id, stretch_from, commit_repo
HAVING bool_or(repo = commit_repo) AND (
    bool_or(repo = commit_repo AND task_id IS NOT NULL)
    OR NOT bool_or(repo <> commit_repo AND task_id IS NOT NULL AND outcome <> 'unattributed')
);

-- Chooses one repository for each session's spend in a folder outside those stretches: the one that
-- attributes most of it to its own work.
CREATE OR REPLACE TABLE scratch.chosen_repos AS
WITH candidates AS (
    FROM all_candidate_entries ANTI JOIN committed_stretches USING (runtime, session_id, stretch_from)
    JOIN candidate_repos USING (runtime, session_id, repo) WHERE all_candidate_entries.folder IS NOT DISTINCT FROM candidate_repos.folder
),
by_repo AS (
    SELECT
        runtime, session_id, folder, repo, bool_or(is_sole_owner) AS is_sole_owner, bool_or(has_rival) AS has_rival,
        coalesce(sum(tokens) FILTER (outcome <> 'unattributed' AND commit_repo IS DISTINCT FROM repo), 0) AS attributed,
        bool_and(reason IS NOT DISTINCT FROM 'outside') AS is_outside
    FROM (
        SELECT *, task_id IS NOT NULL AND count(DISTINCT repo) OVER (PARTITION BY runtime, session_id, folder, lower(task_id)) > 1 AS has_rival
        FROM candidates
    )
    GROUP BY runtime, session_id, folder, repo
)
SELECT runtime, session_id, folder, repo, is_sole_owner, bool_or(has_rival) OVER same_folder AS is_ambiguous
FROM by_repo
WINDOW same_folder AS (PARTITION BY runtime, session_id, folder)
QUALIFY row_number() OVER (same_folder ORDER BY attributed DESC, is_outside, repo) = 1
