-- A finished tool call that is read again brings its task events and commits again, perhaps from a better parser.
-- The time must match too: a compaction's later copy of the call does not replace the first.
DELETE FROM session_events USING staged
WHERE session_events.source = $source AND session_events.kind IN ('claim', 'release', 'close', 'commit')
  AND session_events.session_id = staged.session_id AND session_events.tool_call_id = staged.tool_call_id
  AND session_events.happened_at = staged.called_at AND staged.outcome IS NOT NULL
