"""No folder is passed over in silence, whatever its permissions, links or name."""

import errno
import os
import sys

import pytest

from collectors.beads import knowledge
from collectors.common.folders import matching, walk
from collectors.registry import LOGS
from metrics_agent.ingest.log_files import list_files
from tests.support.project import issue, lines
from tests.support.telemetry import assistant

# Where each source that searches folders keeps a file. `{}` is a folder that it must look into.
LAYOUTS = {
    "claude_code": "projects/{}/a.jsonl",
    "codex": "sessions/{}/a.jsonl",
    "gemini": "tmp/{}/chats/a.json",
    "qwen": "projects/{}/chats/a.jsonl",
    "pi": "sessions/{}/a.jsonl",
    "opencode": "storage/message/{}/a.json",
    "copilot": "session-state/{}/events.jsonl",
    "amp": "threads/{}/a.json",
    "droid": "sessions/{}/a.jsonl",
    "otel": "{}/a.jsonl",
    "skill_log": "{}/a.csv",
    "runtime": "{}/runtime.db",
}


def lock(monkeypatch, name):
    """Refuse entry to the folders of this name. Permissions would not stop root."""

    def guarded(real, is_refused):
        def call(path, *arguments, **options):
            if is_refused(str(path)):
                raise PermissionError(errno.EACCES, "Permission denied", str(path))
            return real(path, *arguments, **options)

        return call

    monkeypatch.setattr(os, "scandir", guarded(os.scandir, lambda path: f"/{name}/" in f"{path}/"))
    for function in ("stat", "lstat"):
        monkeypatch.setattr(os, function, guarded(getattr(os, function), lambda path: f"/{name}/" in path))


def test_every_source_follows_links_once_and_names_what_it_cannot_read(project, monkeypatch):
    for name, layout in LAYOUTS.items():
        holder, _, inside = f"{name}/{layout}".partition("{}")
        for folder in (f"{holder}open", f"{holder}locked", f"disk/{name}"):
            project.write(folder + inside, "{}")
        for link, target in (("linked", f"disk/{name}"), ("again", f"{holder}open"), ("unmounted", "nowhere")):
            (project.root / holder / link).symlink_to(project.root / target)
        project.list_source(name, name)
    config = project.agent().config
    lock(monkeypatch, "locked")
    for source in (source for source in LOGS if source.name in LAYOUTS):
        files, failures = list_files(config, source, was_read=True)
        expected = {str(project.root / source.name / LAYOUTS[source.name].format(each)) for each in ("open", "linked")}
        assert set(files) == expected
        locked, *_, unmounted = sorted(failures)
        assert ("/locked" in locked, "Permission denied" in locked, "/unmounted" in unmounted) == (True,) * 3


def test_loops_and_links_upwards_end_and_a_glob_names_a_folder_that_hides_matches(project, monkeypatch):
    file = project.write("logs/a/x.jsonl", "")
    project.write("beside/y.jsonl", "")
    for link, target in (("loop", "."), ("top", ".."), ("above", "../..")):
        (file.parent / link).symlink_to(target)
    logs = project.root / "logs"
    assert walk(logs, (".jsonl",)) == matching(logs, "**/*.jsonl") == [str(file)]

    project.write(".beads/knowledge/facts.jsonl", "")
    project.write("logs/knowledge/z.jsonl", "")
    project.list_source("otel", "logs/**/*.jsonl")
    project.list_source("fleet", "logs/*/export-*")
    config = project.agent().config
    lock(monkeypatch, "knowledge")
    files, (failure,) = list_files(config, next(log for log in LOGS if log.name == "otel"), was_read=True)
    assert (list(files), f"{logs}/knowledge: Permission denied" in failure) == ([str(file)], True)
    (fleet,) = project.agent().collect("fleet")
    assert f"{logs}/knowledge: Permission denied" in fleet.message
    with pytest.raises(PermissionError):
        knowledge.read(project.beads)


@pytest.mark.skipif(sys.platform == "darwin", reason="its file names are always UTF-8")
def test_names_that_are_not_utf8_are_counted_once(project):
    project.root = project.root.rename(project.root.with_name("caf\udce9"))
    project.configure(state_dir="state")
    project.list_source("claude_code", "claude")
    # Node.js replaces the odd byte of a working folder, and Python escapes it.
    for name, cwd in (("\udce8", str(project.root)), ("\udce9", str(project.root).replace("\udce9", "\ufffd"))):
        call = assistant(f"m{ord(name)}", session=f"s{ord(name)}", cwd=cwd, gitBranch="b\udce9")
        project.write(f"claude/projects/{name}/s.jsonl", lines([call, "not JSON"]))
    assert project.report(issue("a")).ledger.total_tokens == 220
    again = project.collect()["claude_code"]
    assert (again.outcome, again.changes, again.skipped) == ("ok", 0, 2)


def test_init_lists_a_folder_that_it_cannot_enter_so_that_its_source_says_why(project, monkeypatch, tmp_path):
    for folder in (".claude/projects", ".codex"):
        (tmp_path / "home" / folder).mkdir(parents=True)
    lock(monkeypatch, ".claude")
    assert project.cli("init", "--json").json["sources"] == {"claude_code": ["~/.claude"]}
    assert "Permission denied" in project.collect()["claude_code"].message
