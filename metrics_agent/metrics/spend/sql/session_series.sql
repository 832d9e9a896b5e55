-- Each call of the family, oldest first. A subagent has a context of its own, so only its cost counts.
SELECT
    called_at AS "at", calls,
    CASE WHEN session_id = top_id AND is_one_prompt AND (NOT is_sidechain OR bool_and(is_sidechain) OVER ()) THEN prompt_tokens END AS context_tokens,
    cost_usd::DOUBLE AS cost_usd,
    round(sum(cost_usd) OVER (ORDER BY called_at, prompt_tokens, call_id, session_id ROWS UNBOUNDED PRECEDING), 6)::DOUBLE AS total_usd
FROM {calls}
ORDER BY called_at, prompt_tokens, call_id, session_id
