-- Whether one of `$words` is in any stored text from which a person can get their name.
SELECT count(*) > 0
FROM (
    SELECT regexp_extract(replace(cwd, '\', '/') || '/', $home || '|^/root/') AS text FROM (SELECT DISTINCT cwd FROM sessions)
    UNION ALL SELECT DISTINCT author FROM git_commits
    UNION ALL SELECT DISTINCT concat_ws(' ', machine_id, machine_name) FROM session_machines
    UNION ALL SELECT unnest($configured::VARCHAR[])
), (SELECT unnest($words::VARCHAR[]) AS word)
WHERE contains(lower(text), word)
