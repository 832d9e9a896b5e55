-- All times are UTC. Large tables have no keys: they slow DuckDB's writes, and the loader keeps rows unique.

CREATE TABLE schema_migrations (version INTEGER NOT NULL, name VARCHAR NOT NULL);

-- One row for each attempt to read a source.
CREATE TABLE collections (
    repo VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    collected_at TIMESTAMP NOT NULL,
    outcome VARCHAR NOT NULL,  -- ok, failed or off
    origin VARCHAR,
    live BOOLEAN,
    newest_at TIMESTAMP,
    changes BIGINT,
    skipped BIGINT,
    merged BIGINT,
    problems VARCHAR[],
    message VARCHAR,
    cursor VARCHAR
);

-- In the *_versions tables, a row is what collections saw from seen_from until just before seen_until.
CREATE TABLE issue_versions (
    repo VARCHAR NOT NULL,
    seen_from TIMESTAMP NOT NULL,
    seen_until TIMESTAMP,
    id VARCHAR NOT NULL,
    title VARCHAR NOT NULL,
    status VARCHAR NOT NULL,
    issue_type VARCHAR NOT NULL,
    priority BIGINT,
    assignee VARCHAR,
    created_at TIMESTAMP,
    updated_at TIMESTAMP,
    started_at TIMESTAMP,
    closed_at TIMESTAMP,
    defer_until TIMESTAMP,
    close_outcome VARCHAR,
    close_prs VARCHAR[],  -- owner/name#7, or #7
    external_ref VARCHAR,
    await_type VARCHAR,
    ephemeral BOOLEAN NOT NULL,
    pinned BOOLEAN NOT NULL,
    is_template BOOLEAN NOT NULL,
    is_report BOOLEAN NOT NULL,
    comment_count BIGINT,
    labels VARCHAR[] NOT NULL,
    edges STRUCT(target VARCHAR, type VARCHAR)[] NOT NULL
);

CREATE TABLE fact_versions (
    repo VARCHAR NOT NULL,
    seen_from TIMESTAMP NOT NULL,
    seen_until TIMESTAMP,
    id VARCHAR NOT NULL,
    type VARCHAR NOT NULL,
    confidence_pct DOUBLE,
    created_at TIMESTAMP,
    created_is_date BOOLEAN NOT NULL,
    updated_at TIMESTAMP,
    usage_count BIGINT NOT NULL,
    outdated_reports BIGINT NOT NULL,
    file VARCHAR NOT NULL,
    line INTEGER NOT NULL
);

CREATE TABLE worktree_versions (
    repo VARCHAR NOT NULL,
    seen_from TIMESTAMP NOT NULL,
    seen_until TIMESTAMP,
    path VARCHAR NOT NULL,
    branch VARCHAR,
    has_changes BOOLEAN NOT NULL,
    last_commit_at TIMESTAMP,
    declared_busy BOOLEAN
);

CREATE TABLE reports (
    repo VARCHAR NOT NULL,
    period VARCHAR NOT NULL,
    period_key VARCHAR NOT NULL,
    instant TIMESTAMP NOT NULL,
    origin VARCHAR NOT NULL,  -- live or backfill
    body VARCHAR NOT NULL
);

-- What is to be sent, recorded before the attempt. A Slack thread has a part for each message.
CREATE TABLE outbox (
    repo VARCHAR NOT NULL,
    period VARCHAR NOT NULL,
    period_key VARCHAR NOT NULL,
    target VARCHAR NOT NULL,
    part INTEGER NOT NULL,
    payload VARCHAR NOT NULL,
    queued_at TIMESTAMP NOT NULL,
    attempts INTEGER NOT NULL,
    retry_at TIMESTAMP,
    paused_until TIMESTAMP,  -- as the target asked, for all its messages
    dropped_at TIMESTAMP,
    sent_at TIMESTAMP,
    reference VARCHAR,
    last_error VARCHAR
);

CREATE VIEW issues AS
SELECT * EXCLUDE (seen_from, seen_until) FROM issue_versions WHERE seen_until IS NULL;

CREATE VIEW dependencies AS
SELECT repo, id AS issue_id, edge.target AS depends_on_id, edge.type AS type
FROM (SELECT repo, id, unnest(edges) AS edge FROM issues);

CREATE VIEW facts AS
SELECT * EXCLUDE (seen_from, seen_until) FROM fact_versions WHERE seen_until IS NULL;

CREATE VIEW worktrees AS
SELECT * EXCLUDE (seen_from, seen_until) FROM worktree_versions WHERE seen_until IS NULL;
