-- The sizes of what a tool call added to the context. They are null where the source does not record them.
ALTER TABLE tool_calls ADD COLUMN argument_chars BIGINT;
ALTER TABLE tool_calls ADD COLUMN result_chars BIGINT;
-- A hash of the name of the one file that it read or edited.
ALTER TABLE tool_calls ADD COLUMN file_hash BIGINT;
