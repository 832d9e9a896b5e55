INSERT INTO git_commits
SELECT DISTINCT ON (repo, sha) * EXCLUDE (machine) FROM offered ANTI JOIN git_commits USING (repo, sha)
