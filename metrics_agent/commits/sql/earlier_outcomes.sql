SELECT sha, branch, epoch(landed_at)::BIGINT AS "at", landed_as, landed_by, pr_number FROM commit_outcomes WHERE repo = $repo
