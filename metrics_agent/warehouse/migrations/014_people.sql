-- The other machine on which a merged session ran. A session without a row ran on this one.
CREATE TABLE session_machines (
    runtime VARCHAR NOT NULL,
    session_id VARCHAR NOT NULL,
    machine_id VARCHAR NOT NULL,
    machine_name VARCHAR
);
