-- Copies the calls of the sessions in `replayed`. Finding their rows first is three times as fast as a plain join,
-- which unpacks every column of every row.
CREATE OR REPLACE TEMP TABLE replayed_rows AS SELECT model_calls.rowid AS id FROM model_calls SEMI JOIN replayed USING (session_id);

CREATE OR REPLACE TEMP TABLE replayed_model_calls AS
SELECT
    runtime, session_id, call_id, called_at, model, provider, is_fast, service_tier, region, calls, is_sidechain, is_approximate,
    output_is_partial, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cache_write_1h_tokens, web_searches, cost_usd
FROM model_calls WHERE rowid IN (FROM replayed_rows);

CREATE OR REPLACE TEMP TABLE replayed_rows AS SELECT tool_calls.rowid AS id FROM tool_calls SEMI JOIN replayed USING (session_id);

CREATE OR REPLACE TEMP TABLE replayed_tool_calls AS
SELECT * EXCLUDE (tool_call_id, is_sidechain) FROM tool_calls WHERE rowid IN (FROM replayed_rows);
