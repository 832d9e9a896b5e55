-- Only rows that differ are written, since most outcomes are final.
CREATE OR REPLACE TEMP TABLE changed AS
SELECT $repo AS repo, * FROM staged EXCEPT FROM commit_outcomes WHERE repo = $repo;

DELETE FROM commit_outcomes WHERE repo = $repo AND sha IN (SELECT sha FROM changed);

INSERT INTO commit_outcomes BY NAME FROM changed
