-- Lines and file names are stored only as keyed hashes. The key is in a file beside the warehouse.

-- host/owner/name of the repository that the session worked in, if its record says.
ALTER TABLE sessions ADD COLUMN remote VARCHAR;
-- A session that makes a plan, and one that is begun to carry it out, share the hash of the plan's name.
ALTER TABLE sessions ADD COLUMN plan_hash BIGINT;
ALTER TABLE sessions ADD COLUMN began_with_plan BOOLEAN;

-- For the kind `commit`: as much of the hash as git printed, the hash of its subject, and when the command ended.
ALTER TABLE session_events ADD COLUMN commit_sha VARCHAR;
ALTER TABLE session_events ADD COLUMN subject_hash BIGINT;
ALTER TABLE session_events ADD COLUMN finished_at TIMESTAMP;
-- For the kind `claim`: whom the command assigned the task to, if it named anyone.
ALTER TABLE session_events ADD COLUMN assignee VARCHAR;

-- What one tool call asked to change in one file. `tool_calls` says whether it worked.
CREATE TABLE edits (
    runtime VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    session_id VARCHAR NOT NULL,
    tool_call_id VARCHAR NOT NULL,
    edited_at TIMESTAMP NOT NULL,
    file BIGINT NOT NULL,
    added BIGINT[] NOT NULL,
    removed BIGINT[] NOT NULL
);

-- Every commit that was ever seen on a branch or in a reflog.
CREATE TABLE git_commits (
    repo VARCHAR NOT NULL,
    sha VARCHAR NOT NULL,
    parents VARCHAR[] NOT NULL,
    author VARCHAR,
    authored_at TIMESTAMP NOT NULL,
    committed_at TIMESTAMP NOT NULL,
    subject VARCHAR NOT NULL,
    subject_hash BIGINT NOT NULL,
    patch_id VARCHAR,
    collected_at TIMESTAMP NOT NULL
);

-- What one commit changed in one file.
CREATE TABLE git_changes (
    repo VARCHAR NOT NULL,
    sha VARCHAR NOT NULL,
    file BIGINT NOT NULL,
    added BIGINT[] NOT NULL,
    removed BIGINT[] NOT NULL
);

-- Derived: what became of each commit. It holds times, not verdicts, so that it serves any `--now`.
CREATE TABLE commit_outcomes (
    repo VARCHAR NOT NULL,
    sha VARCHAR NOT NULL,
    -- The commit that stands for this work today: its rebased or amended copy, or else itself.
    current_sha VARCHAR NOT NULL,
    -- False if nobody can tell whether it landed, as without a default branch.
    is_decidable BOOLEAN NOT NULL,
    -- When its work reached the default branch, in which commit, and the sign that showed it.
    landed_at TIMESTAMP,
    landed_as VARCHAR,
    landed_by VARCHAR,
    pr_number BIGINT,
    -- The branch that it was made on or is on, when that last moved, and since when no branch has held the commit.
    branch VARCHAR,
    moved_at TIMESTAMP,
    gone_at TIMESTAMP,
    reverted_at TIMESTAMP
);

-- Derived: a session's calls from `from_at` until just before `until_at` led to the commit. Null is no bound.
-- Without a commit, `evidence` says why. One session's rows do not overlap.
CREATE TABLE commit_links (
    runtime VARCHAR NOT NULL,
    session_id VARCHAR NOT NULL,
    started_at TIMESTAMP NOT NULL,
    from_at TIMESTAMP,
    until_at TIMESTAMP,
    repo VARCHAR,
    sha VARCHAR,
    evidence VARCHAR NOT NULL
);

-- The sessions whose records were read on this machine, and so are linked here. Others' links come in their exports.
CREATE TABLE local_sessions (runtime VARCHAR NOT NULL, session_id VARCHAR NOT NULL, needs_linking BOOLEAN NOT NULL);

-- The commits that were read on this machine, and so are judged here. A shallow or partial clone lacks some diffs.
CREATE TABLE local_commits (repo VARCHAR NOT NULL, sha VARCHAR NOT NULL, has_diff BOOLEAN NOT NULL);

-- Derived: the lines that one model wrote in one session, that the commit holds, and that reached the default branch.
CREATE TABLE line_survival (
    runtime VARCHAR NOT NULL,
    session_id VARCHAR NOT NULL,
    repo VARCHAR NOT NULL,
    sha VARCHAR NOT NULL,
    model VARCHAR,
    -- When the last of them was written.
    edited_at TIMESTAMP NOT NULL,
    landed_at TIMESTAMP NOT NULL,
    lines_landed BIGINT NOT NULL,
    -- Those still there 14 days after landing. Null if that could not be known at `counted_at`.
    lines_alive BIGINT,
    counted_at TIMESTAMP NOT NULL
);
