-- The tool calls of the sessions in `replayed`, in order. The columns after `number` are the fields of `ToolUse`.
WITH used AS (FROM replayed_tool_calls JOIN replayed USING (runtime, session_id) WHERE called_at < $end)

SELECT number, model_call_id, epoch(called_at), tool, kind, outcome, arguments_hash, file_hash, argument_chars, result_chars
FROM used
-- Both of Hermes' databases record a session's tools, and state.db has their sizes.
WHERE source <> 'hermes_telemetry' OR number NOT IN (SELECT number FROM used WHERE source = 'hermes_state')
ORDER BY number, called_at, kind, arguments_hash, tool
