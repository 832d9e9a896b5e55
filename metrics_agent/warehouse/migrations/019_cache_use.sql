-- What a session's cache cost, and what the other lifetime would have. cache_use.sql defines them.
ALTER TABLE session_facts ADD COLUMN short_pause_usd DOUBLE;
ALTER TABLE session_facts ADD COLUMN long_pause_usd DOUBLE;
ALTER TABLE session_facts ADD COLUMN changed_prefix_usd DOUBLE;
ALTER TABLE session_facts ADD COLUMN model_change_usd DOUBLE;
ALTER TABLE session_facts ADD COLUMN avoidable_rebuilds BIGINT;
ALTER TABLE session_facts ADD COLUMN avoidable_rebuild_usd DOUBLE;
ALTER TABLE session_facts ADD COLUMN hour_cache_surcharge_usd DOUBLE;
ALTER TABLE session_facts ADD COLUMN hour_cache_premium_usd DOUBLE;
ALTER TABLE session_facts ADD COLUMN outlasted_pauses BIGINT;
ALTER TABLE session_facts ADD COLUMN outlasted_pause_usd DOUBLE;
