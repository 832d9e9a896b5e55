CREATE TABLE pull_requests (
    repo VARCHAR NOT NULL,
    collected_at TIMESTAMP NOT NULL,
    -- owner/name as configured, in lower case. A checkout may be pointed at another one.
    github_repo VARCHAR NOT NULL,
    number BIGINT NOT NULL,
    title VARCHAR NOT NULL,
    url VARCHAR,
    state VARCHAR NOT NULL,
    author VARCHAR,
    author_is_bot BOOLEAN NOT NULL,
    agent VARCHAR,
    created_at TIMESTAMP NOT NULL,
    updated_at TIMESTAMP NOT NULL,
    closed_at TIMESTAMP,
    merged_at TIMESTAMP,
    head_branch VARCHAR,
    base_branch VARCHAR,
    additions BIGINT,
    deletions BIGINT,
    is_revert BOOLEAN NOT NULL,
    reverts_number BIGINT,
    has_all_commits BOOLEAN NOT NULL,
    closes VARCHAR[] NOT NULL,
    first_issue_created_at TIMESTAMP,
    -- The first 16 hex digits of the MD5 of each id-like word in its title, body and commits, in lower case.
    mention_hashes VARCHAR[] NOT NULL,
    -- Of those, the ones in its title or after a word such as "Closes".
    claim_hashes VARCHAR[] NOT NULL,
    reviews STRUCT(reviewer VARCHAR, is_bot BOOLEAN, state VARCHAR, submitted_at TIMESTAMP, commit_id VARCHAR)[] NOT NULL,
    drafts STRUCT(began_at TIMESTAMP, ended_at TIMESTAMP)[] NOT NULL
);

CREATE TABLE pull_request_ci (
    repo VARCHAR NOT NULL,
    collected_at TIMESTAMP NOT NULL,
    github_repo VARCHAR NOT NULL,
    number BIGINT NOT NULL,
    state VARCHAR
);

CREATE TABLE github_issues (
    repo VARCHAR NOT NULL,
    collected_at TIMESTAMP NOT NULL,
    github_repo VARCHAR NOT NULL,
    number BIGINT NOT NULL,
    title VARCHAR NOT NULL,
    state VARCHAR NOT NULL,
    state_reason VARCHAR,
    created_at TIMESTAMP NOT NULL,
    updated_at TIMESTAMP NOT NULL,
    closed_at TIMESTAMP,
    labels VARCHAR[] NOT NULL
);
