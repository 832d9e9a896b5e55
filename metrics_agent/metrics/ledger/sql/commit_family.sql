-- One commit, its earlier copies, and the commits that it brought to the default branch.
CREATE OR REPLACE TABLE scratch.commit_family AS
SELECT $repo AS repo, $sha AS sha
UNION
SELECT repo, sha FROM commit_outcomes WHERE repo = $repo AND (current_sha = $sha OR landed_as = $sha AND landed_at <= $now);

-- When the first of their sessions made a call.
SELECT min(called_at) FROM model_calls
SEMI JOIN (FROM commit_links SEMI JOIN commit_family USING (repo, sha)) USING (runtime, session_id)
