-- One row each time an alert changes. Its state at an instant is its last row up to then.
CREATE TABLE alert_states (
    repo VARCHAR NOT NULL,
    changed_at TIMESTAMP NOT NULL,
    id VARCHAR NOT NULL,
    rule VARCHAR NOT NULL,
    severity VARCHAR NOT NULL,
    value DOUBLE NOT NULL,
    threshold DOUBLE NOT NULL,
    message VARCHAR NOT NULL,
    since TIMESTAMP NOT NULL,
    critical_since TIMESTAMP,
    easing_since TIMESTAMP,
    resolved_at TIMESTAMP
);

-- A critical alert that people have been told of, and the message that told them.
CREATE TABLE alert_notices (
    repo VARCHAR NOT NULL,
    id VARCHAR NOT NULL,
    critical_since TIMESTAMP NOT NULL,
    period VARCHAR NOT NULL,
    period_key VARCHAR NOT NULL
);

CREATE TABLE silences (
    repo VARCHAR NOT NULL,
    id VARCHAR NOT NULL,  -- of an alert, or a rule
    starts_at TIMESTAMP NOT NULL,
    ends_at TIMESTAMP NOT NULL,
    reason VARCHAR
);

-- What has had its milestone report: an epic, or the merged pull requests up to one.
CREATE TABLE milestones (
    repo VARCHAR NOT NULL,
    period_key VARCHAR NOT NULL,
    reported_at TIMESTAMP NOT NULL,
    epic_id VARCHAR,
    last_pr_number BIGINT,
    last_pr_merged_at TIMESTAMP
);

CREATE TABLE job_runs (
    repo VARCHAR NOT NULL,
    job VARCHAR NOT NULL,  -- collect, daily or weekly; or serve, for a start of the scheduler
    slot TIMESTAMP NOT NULL,
    period_key VARCHAR,
    started_at TIMESTAMP NOT NULL,
    finished_at TIMESTAMP,
    outcome VARCHAR NOT NULL,  -- running, ok, partial, failed or interrupted
    detail VARCHAR
);
