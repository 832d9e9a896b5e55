"""The edits and commits in a tool call, whichever agent made it."""

from datetime import UTC, datetime

import pytest

from collectors.agent_logs.parsing import tools
from collectors.agent_logs.parsing.rows import Rows, ToolCall
from collectors.common.line_hashes import file_hash, line_hashes, subject_hash

NOW = datetime(2026, 3, 2, tzinfo=UTC)
NEW, OLD, KEPT = "total = sum(prices)", "total = len(prices)", "def total(prices):"
PATCH = f"*** Begin Patch\n*** Update File: src/a.py\n@@\n {KEPT}\n-{OLD}\n+{NEW}\n*** End Patch"
WRITTEN, REPLACED, TOUCHED = [("a.py", [NEW], [])], [("a.py", [NEW], [OLD])], [("a.py", [], [])]


def run(tool, arguments, output="", outcome="ok", folder="/code"):
    pending, rows = {}, Rows()
    call = ToolCall(session_id="s", tool_call_id="1", called_at=NOW, tool=tool)
    tools.begin(pending, rows, "1", call, arguments, folder=folder)
    tools.finish(pending, rows, "1", outcome, lambda: output, NOW)
    return rows


def assert_edits(rows, expected):
    assert [(edit.file, edit.added, edit.removed) for edit in rows.edits] == [
        (file_hash(name), line_hashes(map(str.encode, added)), line_hashes(map(str.encode, removed)))
        for name, added, removed in expected
    ]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"file_path": "/code/a.py", "old_string": f"{KEPT}\n{OLD}", "new_string": f"  {KEPT}\r\n{NEW}\n}}"}, REPLACED),
        (
            {
                "file_path": "a.py",
                "edits": [{"old_string": OLD, "new_string": KEPT}, {"old_string": KEPT, "new_string": NEW}],
            },
            REPLACED,
        ),
        ({"path": "a.py", "edits": [{"oldText": OLD, "newText": NEW}]}, REPLACED),
        ({"filePath": "C:\\code\\a.py", "oldString": OLD, "newString": NEW}, REPLACED),
        ({"path": "a.py", "old_str": OLD, "new_str": NEW}, REPLACED),
        ({"notebook_path": "a.py", "new_source": NEW}, WRITTEN),
        ({"path": "a.py", "content": "x"}, TOUCHED),
        ({"patchText": PATCH}, REPLACED),
        (PATCH.replace("src/a.py", "b.py\n*** Move to: a.py"), REPLACED),
        (f"*** Add File: a.py\n+{NEW}\n*** Delete File: b.py\n*** End Patch", [*WRITTEN, ("b.py", [], [])]),
        ({"mode": "patch", "patch": PATCH.replace("*** Update File: ", "***Update File:")}, REPLACED),
        ({"mode": "patch", "patch": "*** Move File: src/b.py -> src/a.py"}, TOUCHED),
        ({"file_path": 7, "content": NEW, "edits": [None]}, []),
    ],
)
def test_edit_tools(arguments, expected):
    assert_edits(run("Edit", arguments), expected)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (f"cat > src/a.py <<'EOF'\n{NEW}\nEOF", WRITTEN),
        (f"mkdir -p src && cat <<EOF >> src/a.py\n{NEW}\nEOF\nmake > log.txt", WRITTEN),
        (f"cat <<'EOF' | sudo tee -a a.py > /dev/null\n{NEW}\nEOF", WRITTEN),
        (f"tee a.py <<'EOF'\n{NEW}\nEOF", WRITTEN),
        (f"echo '{NEW}' >> a.py", WRITTEN),
        (f"printf '%s\\n' '{NEW}' > a.py", WRITTEN),
        (f"@'\n{NEW}\n'@ | Set-Content -Encoding utf8 -Path a.py", WRITTEN),
        (f"cd src && apply_patch <<'EOF'\n{PATCH}\nEOF", REPLACED),
        (["apply_patch", PATCH], REPLACED),
        (["bash", "-lc", f"apply_patch <<'EOF'\n{PATCH}\nEOF"], REPLACED),
        (f"git apply <<'EOF'\n--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-{OLD}\n+{NEW}\nEOF", REPLACED),
        ("sed -i '' 's/a/b/' a.py", TOUCHED),
        ("sed -E -i.bak -e 's/a/b/' -e 's/c/d/' a.py", TOUCHED),
        ("perl -pi -e 's/a/b/' a.py", TOUCHED),
        ("git -C src mv a.py b.py", [*TOUCHED, ("b.py", [], [])]),
        ('git rm -q a.py; rm -rf build; rm *.log "$file"', TOUCHED),
        ("sed -n 1,5p a.py; make 2>&1 | tee log.txt; echo 'rm a.py'; echo failed >&2", []),
        (f"cd /tmp/try && cat > a.py <<'EOF'\n{NEW}\nEOF", []),
    ],
)
def test_shell_commands_that_edit(command, expected):
    assert_edits(run("Bash", {"command": command}), expected)


@pytest.mark.parametrize(
    ("path", "folder", "is_kept"),
    [
        ("/Users/dev/.claude/plans/a.md", "/Users/dev/shop", False),
        ("C:\\Users\\dev\\.claude\\projects\\p\\memory\\a.md", "C:\\shop", False),
        ("/home/dev/.claude/plans/a.md", "/home/dev/.codex/worktrees/1/shop", False),
        ("/private/tmp/a.py", "/code", False),
        ("/tmp/shop/a.py", "/tmp/shop", True),
        ("/home/dev/.claude/CLAUDE.md", "/home/dev/.claude", True),
        ("/home/dev/shop/.claude/skills/a.md", "/home/dev/shop", True),
        ("/home/dev/.codex/worktrees/1/shop/a.py", "/home/dev/shop", True),
        ("/code/tmp/a.py", "/code", True),
    ],
)
def test_only_files_that_may_be_a_repositorys_count(path, folder, is_kept):
    assert len(run("Write", {"file_path": path, "content": NEW}, folder=folder).edits) == is_kept


SHA, OTHER = "1a2b3c4", "5d6e7f8"
CLEAN = "On branch main\nnothing to commit, working tree clean"


@pytest.mark.parametrize(
    ("command", "output", "outcome", "expected"),
    [
        ("git commit -m fix", f"[main (root-commit) {SHA}] SHOP-1 fix\n 1 file", "ok", [(SHA, "SHOP-1 fix")]),
        ("git commit --amend --no-edit && git push", f"[detached HEAD {SHA}] Fix\r\n", "failed", [(SHA, "Fix")]),
        ("git commit --fixup HEAD~", f"[main {SHA}] fixup! Fix", "ok", [(SHA, "fixup! Fix")]),
        ("git commit -q --fixup=HEAD~ -m why", "", "ok", [(None, None)]),
        ("git -C 'my shop' -c user.name='A B' commit -qam 'Fix it' -m Body", "", "ok", [(None, "Fix it")]),
        (
            'git commit -m "$(cat <<\'EOF\'\nFix "it"\nnow\n\nBody\nEOF\n)" | tail -1',
            " 1 file",
            "ok",
            [(None, 'Fix "it" now')],
        ),
        ("git add . && git commit -q -F - <<'EOF'\nFix\n\nBody\nEOF", "", "ok", [(None, "Fix")]),
        ("cat > /tmp/m <<EOF\nFix\nEOF\ngit commit -q --file /tmp/m", "", "ok", [(None, "Fix")]),
        ('echo Committing; git commit -qm "$MESSAGE"', "", "ok", [(None, None)]),
        ("git add .; git commit -q -m @'\nFix Bob's cart\n\nBody\n'@", "", "ok", [(None, "Fix Bob's cart")]),
        ('$m = @"\nFix\n"@\ngit commit -q -m $m', "", "ok", [(None, "Fix")]),
        ("git commit -qm Fix; git log --oneline", f"{SHA} (HEAD -> main) Fix\n{OTHER} Start", "ok", [(SHA, "Fix")]),
        ("git commit -qm Fix && git status", CLEAN, "ok", [(None, "Fix")]),
        ("git commit -qm Fix && git push", "error: failed to push some refs", "failed", [(None, "Fix")]),
        ("git commit -qm A && git commit -m B", f"[main {SHA}] B", "ok", [(None, "A"), (SHA, "B")]),
        ("git commit -m A; git commit -m B", f"{CLEAN}\n[main {SHA}] B", "ok", [(SHA, "B")]),
        ("git cherry-pick a b", f"[main {SHA}] A\n[main {OTHER}] B", "ok", [(SHA, "A"), (OTHER, "B")]),
        ("GIT_EDITOR=true git rebase --continue", f"[detached HEAD {SHA}] A", "ok", [(SHA, "A")]),
        ("gt create -am A && jj describe -m B && gt create empty", "", "ok", [(None, "A"), (None, "B")]),
        ("git commit -m Fix || true", CLEAN, "ok", []),
        ("git commit -m Fix 2>&1 | tail", "ruff.......Failed\n- hook id: ruff", "ok", []),
        ("git commit -m Fix", "hook says no", "failed", []),
        ("git commit -m Fix", "", "refused", []),
        ("git rebase main; echo 'git commit -m x'; git commit --dry-run; git log --grep commit", "", "ok", []),
    ],
)
def test_commits(command, output, outcome, expected):
    latest = {event.position: event for event in run("Bash", {"command": command}, output, outcome).session_events}
    made = [event for event in latest.values() if event.succeeded is not False]
    assert [(event.commit_sha, event.subject_hash, event.succeeded, event.finished_at) for event in made] == [
        (sha, subject and subject_hash(subject), True, NOW) for sha, subject in expected
    ]


def test_a_commit_in_the_background_has_not_ended():
    last = run("Bash", {"command": "git commit -m A"}, "Command running in background with ID: b1").session_events[-1]
    assert (last.succeeded, last.finished_at, last.subject_hash) == (None, None, subject_hash("A"))


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        (
            "Bash",
            {"command": "bd update s-1 -s in_progress --assignee worker-a; bd update s-2 --claim"},
            ["worker-a", None],
        ),
        ("Bash", {"command": "bd assign s-1 bob && bd update s-1 --status=in_progress"}, ["bob"]),
        ("Bash", {"command": 'bd update s-1 --claim -a "$(whoami)"'}, [None]),
        ("mcp__beads__update", {"issue_id": "s-1", "status": "in_progress", "assignee": "bob"}, ["bob"]),
    ],
)
def test_a_claim_names_its_assignee(tool, arguments, expected):
    assert [event.assignee for event in run(tool, arguments).session_events] == expected
