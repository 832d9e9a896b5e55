-- One row for each API or bucket and window. A p99 belongs to its window and cannot be combined with another.
CREATE TABLE aws_windows (
    repo VARCHAR NOT NULL,
    collected_at TIMESTAMP NOT NULL,
    window_start TIMESTAMP NOT NULL,
    window_end TIMESTAMP NOT NULL,
    kind VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    stage VARCHAR NOT NULL,
    region VARCHAR NOT NULL,
    requests BIGINT,
    errors BIGINT,
    p99_ms DOUBLE,
    p99_points BIGINT,
    storage_bytes BIGINT,
    object_count BIGINT,
    measured_at TIMESTAMP
);
