-- The sizes of what a tool call added to the context. They are null where the source does not record them.
ALTER TABLE tool_calls ADD COLUMN argument_chars BIGINT;
ALTER TABLE tool_calls ADD COLUMN result_chars BIGINT;
-- A hash of the name of the one file that it read or edited.
ALTER TABLE tool_calls ADD COLUMN file_hash BIGINT;

-- The other machine on which a merged session ran. A session without a row ran on this one.
CREATE TABLE session_machines (
    runtime VARCHAR NOT NULL,
    session_id VARCHAR NOT NULL,
    machine_id VARCHAR NOT NULL,
    machine_name VARCHAR
);

-- How much of a plan's window was used, as the provider told the agent.
CREATE TABLE limit_readings (
    runtime VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    session_id VARCHAR NOT NULL,
    record_id VARCHAR NOT NULL,  -- equal in a copy of the record
    machine_id VARCHAR,  -- null for this machine
    home VARCHAR NOT NULL,  -- the agent's folder, which holds one login
    login VARCHAR,  -- a hash, if the agent records who is logged in
    origin VARCHAR NOT NULL,  -- rollout, status_line or refusal
    limit_id VARCHAR NOT NULL,
    window_minutes BIGINT,
    used_percent DOUBLE NOT NULL,
    resets_at TIMESTAMP,
    read_at TIMESTAMP NOT NULL,
    last_read_at TIMESTAMP NOT NULL  -- when the same figure was last given
);

-- The agents' own titles of sessions. They come from prompts, so this is empty unless `telemetry.titles` is on.
CREATE TABLE session_titles (
    runtime VARCHAR NOT NULL,
    session_id VARCHAR NOT NULL,
    title VARCHAR NOT NULL,
    -- A person gave it, so a title that the agent makes up later does not replace it.
    is_chosen BOOLEAN NOT NULL
);

-- What a session's smells are priced from. session_facts.sql defines them.
ALTER TABLE session_facts ADD COLUMN uncached_input_usd DOUBLE;
ALTER TABLE session_facts ADD COLUMN peak_context_tokens BIGINT;
ALTER TABLE session_facts ADD COLUMN long_context_tokens BIGINT;
ALTER TABLE session_facts ADD COLUMN long_context_usd DOUBLE;
ALTER TABLE session_facts ADD COLUMN most_calls_without_edit BIGINT;
ALTER TABLE session_facts ADD COLUMN calls_since_edit BIGINT;
ALTER TABLE session_facts ADD COLUMN most_failed_tool VARCHAR;

-- What a session's cache cost, and what the other lifetime would have. cache_use.sql defines them.
ALTER TABLE session_facts ADD COLUMN short_pause_usd DOUBLE;
ALTER TABLE session_facts ADD COLUMN long_pause_usd DOUBLE;
ALTER TABLE session_facts ADD COLUMN changed_prefix_usd DOUBLE;
ALTER TABLE session_facts ADD COLUMN model_change_usd DOUBLE;
ALTER TABLE session_facts ADD COLUMN avoidable_rebuilds BIGINT;
ALTER TABLE session_facts ADD COLUMN avoidable_rebuild_usd DOUBLE;
ALTER TABLE session_facts ADD COLUMN hour_cache_surcharge_usd DOUBLE;
ALTER TABLE session_facts ADD COLUMN hour_cache_premium_usd DOUBLE;
ALTER TABLE session_facts ADD COLUMN outlasted_pauses BIGINT;
ALTER TABLE session_facts ADD COLUMN outlasted_pause_usd DOUBLE;
