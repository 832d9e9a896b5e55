-- The toggles that someone has set. The others have their defaults.
CREATE TABLE agent_toggles (
    repo VARCHAR NOT NULL,
    agent VARCHAR NOT NULL,
    key VARCHAR NOT NULL,
    is_on BOOLEAN NOT NULL,
    changed_at TIMESTAMP NOT NULL
);
