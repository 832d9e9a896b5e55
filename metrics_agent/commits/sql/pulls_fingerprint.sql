-- Changes when a pull request is opened in a session or merged on GitHub, either of which can decide an outcome.
SELECT [
    (SELECT bit_xor(DISTINCT hash(pr_number, branch)) FROM session_events WHERE kind = 'pr'),
    (SELECT bit_xor(hash(number)) FROM pull_requests WHERE repo = $repo AND merged_at IS NOT NULL)
]
