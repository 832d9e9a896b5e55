-- The agents' own titles of sessions. They come from prompts, so this is empty unless `telemetry.titles` is on.
CREATE TABLE session_titles (
    runtime VARCHAR NOT NULL,
    session_id VARCHAR NOT NULL,
    title VARCHAR NOT NULL,
    -- A person gave it, so a title that the agent makes up later does not replace it.
    is_chosen BOOLEAN NOT NULL
);
