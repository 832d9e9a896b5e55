CREATE TABLE posthog_windows (repo VARCHAR NOT NULL, collected_at TIMESTAMP NOT NULL, window_start TIMESTAMP NOT NULL, window_end TIMESTAMP NOT NULL);
