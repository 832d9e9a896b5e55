-- A session is known by its runtime (hermes, claude_code, codex or otel) and the runtime's own id.
-- `source` tells Hermes' two databases apart.

CREATE TABLE file_cursors (
    source VARCHAR NOT NULL,
    path VARCHAR NOT NULL,
    signature VARCHAR NOT NULL,
    state VARCHAR NOT NULL,
    skipped BIGINT NOT NULL,
    problems VARCHAR[] NOT NULL
);

-- What each source says of a session. `session_facts` has the merged view.
CREATE TABLE sessions (
    runtime VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    session_id VARCHAR NOT NULL,
    parent_session_id VARCHAR,
    profile VARCHAR,
    cron_job_id VARCHAR,
    sender_id VARCHAR,
    cwd VARCHAR,
    started_at TIMESTAMP,
    last_at TIMESTAMP,
    ended_at TIMESTAMP,
    status VARCHAR
);

-- The four token counts are disjoint. A row stands for several calls where a source keeps only totals.
CREATE TABLE model_calls (
    runtime VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    session_id VARCHAR NOT NULL,
    call_id VARCHAR NOT NULL,
    request_id VARCHAR,
    called_at TIMESTAMP NOT NULL,
    model VARCHAR,
    provider VARCHAR,
    calls BIGINT NOT NULL DEFAULT 1,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    cache_read_tokens BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    cache_write_1h_tokens BIGINT NOT NULL DEFAULT 0,
    web_searches BIGINT NOT NULL DEFAULT 0,
    is_fast BOOLEAN NOT NULL DEFAULT false,
    is_sidechain BOOLEAN NOT NULL DEFAULT false,
    output_is_partial BOOLEAN NOT NULL DEFAULT false,
    is_approximate BOOLEAN NOT NULL DEFAULT false,
    cwd VARCHAR,
    branch VARCHAR,
    cost_usd DECIMAL(18, 9),
    cost_basis VARCHAR  -- reported, list, override or unpriced; null until it has been priced
);

CREATE TABLE tool_calls (
    runtime VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    session_id VARCHAR NOT NULL,
    tool_call_id VARCHAR NOT NULL,
    model_call_id VARCHAR,
    called_at TIMESTAMP NOT NULL,
    tool VARCHAR NOT NULL,
    arguments_hash BIGINT,
    kind VARCHAR,
    outcome VARCHAR,
    is_sidechain BOOLEAN NOT NULL DEFAULT false
);

CREATE TABLE session_events (
    runtime VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    session_id VARCHAR NOT NULL,
    happened_at TIMESTAMP NOT NULL,
    kind VARCHAR NOT NULL,  -- claim, release, close, commit, pr or interrupt
    task_id VARCHAR,
    succeeded BOOLEAN,
    tool_call_id VARCHAR,
    position INTEGER NOT NULL,
    pr_repository VARCHAR,
    pr_number BIGINT,
    -- Derived: of the model call that asked for it.
    called_at TIMESTAMP,
    cwd VARCHAR,
    branch VARCHAR
);

-- Each increase of a lifetime counter in Hermes' state.db, from which its model calls are derived.
CREATE TABLE hermes_increases (
    session_id VARCHAR NOT NULL,
    usage_key VARCHAR NOT NULL,
    model VARCHAR,
    provider VARCHAR,
    is_auxiliary BOOLEAN NOT NULL,
    booked_at TIMESTAMP NOT NULL,
    is_approximate BOOLEAN NOT NULL,
    calls BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    cache_read_tokens BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    reported_cost_usd DECIMAL(18, 9) NOT NULL,
    cwd VARCHAR,
    branch VARCHAR
);

-- Spans as they came, from which the calls of whole traces are derived.
CREATE TABLE otel_spans (
    trace_id VARCHAR NOT NULL,
    span_id VARCHAR NOT NULL,
    parent_span_id VARCHAR,
    role VARCHAR,
    conversation_id VARCHAR,
    agent VARCHAR,
    started_at TIMESTAMP NOT NULL,
    ended_at TIMESTAMP,
    failed BOOLEAN NOT NULL,
    model VARCHAR,
    provider VARCHAR,
    tool VARCHAR,
    input_tokens BIGINT,
    output_tokens BIGINT,
    cache_read_tokens BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    session_id VARCHAR,
    session_agent VARCHAR
);

CREATE TABLE skill_decisions (
    path VARCHAR NOT NULL,
    decided_at TIMESTAMP,
    top_score DOUBLE,
    top_skill VARCHAR,
    injected BOOLEAN NOT NULL,
    skip_reason VARCHAR,
    runner_up_score DOUBLE,
    runner_up_skill VARCHAR
);

-- USD per million tokens. A model that no list knows has one row, whose rates are null.
CREATE TABLE model_prices (
    model VARCHAR NOT NULL,
    provider VARCHAR NOT NULL,
    is_fast BOOLEAN NOT NULL,
    basis VARCHAR NOT NULL,
    from_date DATE NOT NULL,
    until_date DATE NOT NULL,
    from_minute INTEGER NOT NULL,
    until_minute INTEGER NOT NULL,
    above_tokens BIGINT NOT NULL,
    up_to_tokens BIGINT NOT NULL,
    input DOUBLE,
    output DOUBLE,
    cache_read DOUBLE,
    cache_write DOUBLE,
    cache_write_1h DOUBLE,
    per_search DOUBLE,
    per_request DOUBLE
);

-- Derived: one row for each session, rebuilt for those in `changed_sessions`.
CREATE TABLE session_facts (
    runtime VARCHAR NOT NULL,
    session_id VARCHAR NOT NULL,
    parent_session_id VARCHAR,
    profile VARCHAR,
    cron_job_id VARCHAR,
    sender_id VARCHAR,
    cwd VARCHAR,
    model VARCHAR,
    started_at TIMESTAMP NOT NULL,
    last_at TIMESTAMP NOT NULL,
    has_ended BOOLEAN NOT NULL,
    status VARCHAR NOT NULL,
    api_calls BIGINT NOT NULL,
    tokens_in BIGINT NOT NULL,
    tokens_out BIGINT NOT NULL,
    cache_read_tokens BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    cost_usd DOUBLE,
    unpriced_calls BIGINT NOT NULL,
    output_is_lower_bound BOOLEAN NOT NULL,
    efficiency_score DOUBLE NOT NULL,
    tool_calls BIGINT NOT NULL,
    failed_tool_calls BIGINT NOT NULL,
    doubtful_failures BIGINT NOT NULL,
    top_tool VARCHAR,
    top_tool_calls BIGINT NOT NULL,
    repeated_tool VARCHAR,
    repeats BIGINT NOT NULL,
    cache_rebuilds BIGINT NOT NULL,
    cache_rebuild_usd DOUBLE
);

CREATE TABLE changed_sessions (runtime VARCHAR NOT NULL, session_id VARCHAR NOT NULL);

-- What the derived tables were made with. A change makes them anew.
CREATE TABLE derivations (name VARCHAR NOT NULL, fingerprint VARCHAR NOT NULL);
