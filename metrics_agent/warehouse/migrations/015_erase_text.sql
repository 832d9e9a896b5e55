-- Erases text that earlier versions stored and this one does not. It can run again, as it does on rows from their exports.

-- The same as `without_credentials` in collectors/common/secrets.py.
CREATE OR REPLACE TEMP MACRO without_credentials(text) AS
CASE WHEN contains(text, '://') THEN regexp_replace(
    regexp_replace(
        text, '://(?:[^\s/?#:@"\\\[]*:\d*[^\d\s/?@"\\|][^\s@"\\]*@(?:[^\s/?#"\\]*@)?|[^\s/?#"\\|]+@)', '://[hidden]@', 'g'
    ),
    '(?i)([?&#;](?:[\w-]*(?:token|secret|password|passwd|signature|credential|api[_-]?key)|auth|code|jwt|key|pass|pwd|sig)=|hooks\.slack\.com/services/)[^\s&#"\\|<>)]+',
    '\1[hidden]', 'g'
) ELSE text END;

CREATE OR REPLACE TEMP MACRO has_credentials(text) AS text <> without_credentials(text);

-- As `_is_task_id` and `assignee` in collectors/agent_logs/parsing/task_commands.py. All that is not ASCII counts as a
-- letter, because Unicode's classes take a second to compile.
CREATE OR REPLACE TEMP MACRO is_key(word) AS regexp_matches(word, '^(?:gh[pousr]_|github_pat_|xox[a-z]-|xapp-|[rs]k_(?:live|test)_|sk-)[\w-]{20,}');

CREATE OR REPLACE TEMP MACRO is_task_id(word) AS
regexp_full_match(word, '[A-Za-z][\w.[:^ascii:]]{0,40}(?:-[\w.[:^ascii:]]{1,40}){1,6}') AND NOT is_key(word);

CREATE OR REPLACE TEMP MACRO is_name(word) AS
word = '[hidden]' OR (regexp_full_match(word, '[\w.@/+[:^ascii:]-]{1,100}') AND NOT is_key(word));

UPDATE session_events SET task_id = NULL WHERE NOT is_task_id(task_id);
UPDATE session_events SET assignee = '[hidden]' WHERE NOT is_name(assignee);

-- A cursor holds the commands that still await their results. Without it, the file is read again.
DELETE FROM file_cursors
WHERE NOT list_bool_and([is_task_id(word) FOR word IN regexp_extract_all(state, '\["(?:close|claim|release)","((?:[^"\\]|\\.)*)"', 1)])
    OR regexp_matches(state, '"assignees":\{"');

UPDATE issue_versions SET external_ref = without_credentials(external_ref), title = without_credentials(title)
WHERE has_credentials(external_ref) OR has_credentials(title);

UPDATE pull_requests SET url = without_credentials(url), title = without_credentials(title)
WHERE has_credentials(url) OR has_credentials(title);

UPDATE github_issues SET title = without_credentials(title) WHERE has_credentials(title);
UPDATE git_commits SET subject = without_credentials(subject) WHERE has_credentials(subject);
UPDATE session_titles SET title = without_credentials(title) WHERE has_credentials(title);

-- These quote titles, and the addresses of services that failed.
UPDATE collections SET message = without_credentials(message) WHERE has_credentials(message);
UPDATE job_runs SET detail = without_credentials(detail) WHERE has_credentials(detail);
UPDATE alert_states SET message = without_credentials(message) WHERE has_credentials(message);
UPDATE reports SET body = without_credentials(body) WHERE has_credentials(body);

UPDATE outbox SET payload = without_credentials(payload), last_error = without_credentials(last_error)
WHERE has_credentials(payload) OR has_credentials(last_error);
