-- One row for each window that was asked about. Users are distinct within their row, so rows never add up.
CREATE TABLE posthog_windows (
    repo VARCHAR NOT NULL,
    collected_at TIMESTAMP NOT NULL,
    window_start TIMESTAMP NOT NULL,
    window_end TIMESTAMP NOT NULL,
    active_users BIGINT NOT NULL,
    active_definition VARCHAR NOT NULL,
    events BIGINT NOT NULL,
    errors BIGINT NOT NULL,
    error_denominator VARCHAR NOT NULL,
    error_count BIGINT NOT NULL,
    error_base BIGINT NOT NULL,
    agent_sessions_started BIGINT NOT NULL,
    agent_tasks_completed BIGINT NOT NULL,
    flags STRUCT(flag VARCHAR, users BIGINT)[] NOT NULL,
    flags_partial BOOLEAN NOT NULL
);
