CREATE TABLE stripe_snapshots (repo VARCHAR NOT NULL, collected_at TIMESTAMP NOT NULL);
