-- Commits that are read again replace their rows.
DELETE FROM git_commits WHERE repo = $repo AND sha IN (SELECT sha FROM staged);
DELETE FROM git_changes WHERE repo = $repo AND sha IN (SELECT sha FROM staged);
DELETE FROM local_commits WHERE repo = $repo AND sha IN (SELECT sha FROM staged);

INSERT INTO git_commits BY NAME SELECT $repo AS repo, $now AS collected_at, * EXCLUDE (has_diff) FROM staged;

INSERT INTO local_commits BY NAME SELECT $repo AS repo, sha, has_diff FROM staged;

INSERT INTO git_changes BY NAME
SELECT $repo AS repo, sha, {keyed_columns}
FROM read_json($changes, format = 'newline_delimited', columns = struct_pack(
    sha := 'VARCHAR', file := 'BIGINT', added := 'BIGINT[]', removed := 'BIGINT[]'
))
