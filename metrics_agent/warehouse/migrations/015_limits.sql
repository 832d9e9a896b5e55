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
