-- What a session's smells are priced from. session_facts.sql defines them.
ALTER TABLE session_facts ADD COLUMN uncached_input_usd DOUBLE;
ALTER TABLE session_facts ADD COLUMN peak_context_tokens BIGINT;
ALTER TABLE session_facts ADD COLUMN long_context_tokens BIGINT;
ALTER TABLE session_facts ADD COLUMN long_context_usd DOUBLE;
ALTER TABLE session_facts ADD COLUMN most_calls_without_edit BIGINT;
ALTER TABLE session_facts ADD COLUMN calls_since_edit BIGINT;
ALTER TABLE session_facts ADD COLUMN most_failed_tool VARCHAR;
