-- A session is `AGENT:ID`, and includes its subagents. A thread is one conversation. Times are Unix seconds.

-- The calls that hooks have read, and the warehouse's latest. What `usd` has above `collected_usd` is not collected yet.
CREATE TABLE IF NOT EXISTS calls (
    key TEXT PRIMARY KEY, session TEXT, thread TEXT, at REAL, task TEXT, usd REAL, collected_usd REAL
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS calls_of_session ON calls (session, at);

-- The last collection's dollars plus those not collected yet, by `session`, `task` and `quarter` of an hour.
-- The scope `claimed` is what hooks alone have seen of a task, for tasks that the ledger does not know.
CREATE TABLE IF NOT EXISTS totals (scope TEXT, name, usd REAL, PRIMARY KEY (scope, name)) WITHOUT ROWID;

-- The time of each thread's last collected call.
CREATE TABLE IF NOT EXISTS collected (thread TEXT PRIMARY KEY, until REAL) WITHOUT ROWID;

-- JSON by name: each file's cursor and first line, each session's lift, the warnings given, and the prices in use.
CREATE TABLE IF NOT EXISTS notes (kind TEXT, name TEXT, value TEXT, at REAL, PRIMARY KEY (kind, name));

PRAGMA user_version = 1;
