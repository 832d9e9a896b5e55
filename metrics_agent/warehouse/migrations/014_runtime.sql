-- The format of the runtime's row. It is null for runtime 0.1.0, which overstated the saving.
ALTER TABLE runtime_requests ADD COLUMN format BIGINT;
ALTER TABLE runtime_requests ADD COLUMN unchanged_reason VARCHAR;
-- Whether the provider's token counts were recorded. It is null for a row that an older metrics-agent collected.
ALTER TABLE runtime_requests ADD COLUMN has_usage BOOLEAN;
