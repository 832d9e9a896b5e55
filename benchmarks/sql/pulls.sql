-- Adds pull requests that are merged as soon as they are opened, one each `$step`. `{}` in `$branch` is their place.
INSERT INTO pull_requests BY NAME
SELECT
    $repo AS repo, $github_repo AS github_repo, place + 1 AS number, 'Change' AS title, 'MERGED' AS state,
    $start::TIMESTAMP + place * $step::INTERVAL AS created_at,
    created_at AS updated_at, created_at AS merged_at, created_at AS collected_at,
    replace($branch, '{}', place::VARCHAR) AS head_branch, 'main' AS base_branch,
    false AS author_is_bot, false AS is_revert, true AS has_all_commits,
    [] AS closes, [] AS mention_hashes, [] AS claim_hashes, [] AS reviews, [] AS drafts
FROM range($pulls) AS places (place)
