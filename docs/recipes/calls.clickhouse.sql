-- Every machine's model calls, each once. Put the export's folder for EXPORT, or use s3() in place of file().
SELECT *
FROM file('EXPORT/model_calls/*/*/data.parquet')
ORDER BY input_tokens + cache_read_tokens + cache_write_tokens + output_tokens DESC
-- Hermes' ids are only unique in a session. Claude Code's repeat in a session that resumes another.
LIMIT 1 BY source, call_id, request_id, if(runtime = 'hermes', session_id, '')
