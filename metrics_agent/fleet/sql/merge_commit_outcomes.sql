-- A clone that has not fetched misses a landing, and one that has pruned misses a branch, so the best news wins.
-- A commit that this machine read itself keeps its own outcome, unless another has seen it land.
CREATE OR REPLACE TEMP TABLE changed AS
SELECT * EXCLUDE (machine)
FROM (
    FROM offered
    WHERE landed_at IS NOT NULL OR (repo, sha) NOT IN (SELECT repo, sha FROM local_commits)
    QUALIFY row_number() OVER (
        PARTITION BY repo, sha ORDER BY reverted_at, landed_at, is_decidable DESC, gone_at DESC NULLS FIRST, moved_at DESC, machine
    ) = 1
)
ANTI JOIN (FROM commit_outcomes SEMI JOIN local_commits USING (repo, sha) WHERE landed_at IS NOT NULL) USING (repo, sha)
EXCEPT FROM commit_outcomes;

DELETE FROM commit_outcomes WHERE (repo, sha) IN (SELECT repo, sha FROM changed);

INSERT INTO commit_outcomes FROM changed
