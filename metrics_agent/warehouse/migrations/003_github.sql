CREATE TABLE pull_requests (repo VARCHAR NOT NULL, collected_at TIMESTAMP NOT NULL);
