-- The fields of a `Node`, in its order.
SELECT
    sha, parents, author, epoch(authored_at)::BIGINT, epoch(committed_at)::BIGINT, subject,
    coalesce(TRY_CAST('0x' || patch_id AS UBIGINT), 0), has_diff
FROM git_commits LEFT JOIN local_commits USING (repo, sha)
WHERE repo = $repo
