-- The priced calls of the sessions in `replayed`, in order. The columns after `number` are the fields of `Call`.
SELECT
    number, call_id, is_sidechain, is_one_prompt, model, epoch(called_at), called_at >= $start, cost_usd::DOUBLE,
    prompt_tokens, input_tokens, cache_read_tokens, cache_write_tokens, cache_write_1h_tokens, output_tokens, output_is_partial,
    input_rate, read_rate, write_5m_rate, write_1h_rate, output_rate, fees_usd, rebuilt_tokens, rebuild_cause, rebuild_usd
FROM {calls}
WHERE cost_usd > 0
ORDER BY number, called_at, prompt_tokens, call_id
