"""A new user learns of their agents' records, `init` adds them later too, and old news is not repeated."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from metrics_agent.surfaces.cli.main import run_command
from tests.support.project import ago, issue, lines
from tests.support.telemetry import assistant

CLAUDE = 'claude_code: {paths: ["~/.claude"]}'


@pytest.fixture
def claude_home(project):
    project.track(issue("a"))
    transcript = Path.home() / ".claude/projects/shop/s1.jsonl"
    transcript.parent.mkdir(parents=True)
    transcript.write_text(lines([assistant("m1")]))
    return transcript


def test_a_report_without_a_configuration_names_the_records_and_how_to_include_them(project, claude_home):
    for _ in range(2):
        note = project.cli("report").err
        assert "records of Claude Code (~/.claude)" in note and "`metrics-agent init" in note
    assert project.rows("FROM model_calls") == []
    project.cli("init")
    assert (project.cli("report").err, len(project.rows("FROM model_calls"))) == ("", 1)


def test_it_names_them_also_without_a_tracker(project, claude_home):
    (project.beads / "issues.jsonl").unlink()
    project.beads.rmdir()
    result = project.cli("report")
    assert (result.code, "records of Claude Code" in result.err) == (1, True)


@pytest.mark.parametrize("config", [None, "metrics-agent.yaml", "team/other.yaml"])
@pytest.mark.parametrize("is_inside", [True, False])
def test_the_named_command_sets_up_what_was_reported_on(project, claude_home, tmp_path, monkeypatch, config, is_inside):
    (elsewhere := tmp_path / "another place").mkdir()
    monkeypatch.chdir(project.root if is_inside else elsewhere)
    options = ["--config", project.write(config, f"repos: [{project.root}]\n")] if config else []
    _, *command = shlex.split(re.search("`(metrics-agent init.*)`", project.cli("report", *options).err)[1])
    assert (command == ["init"]) == (is_inside and config != "team/other.yaml")
    assert run_command(command) == 0
    assert project.cli("report", "--json", *options).json["telemetry"]["spendAll"]["calls"] == 1
    assert list(elsewhere.iterdir()) == []


@pytest.mark.parametrize("is_active", [True, False])
def test_a_repository_with_git_alone_has_a_report_but_no_job(project, is_active):
    project.beads.rmdir()
    project.git("init", "-q", "-b", "main")
    when = ago(hours=2, days=0 if is_active else 200)
    project.git("add", project.write("cart.py", "total = sum(prices)\n").name)
    project.git("commit", "-qm", "Add the cart", GIT_AUTHOR_DATE=when, GIT_COMMITTER_DATE=when)
    daily, weekly = project.cli("report"), project.cli("report", "weekly", "--no-collect")
    assert (daily.code, weekly.code, "Add the cart" in weekly.out) == (0, 0, is_active)
    assert ("Shipped 1 commit" in daily.out, "can't tell if anyone is needed" in daily.out) == (is_active, True)
    assert not project.beads.exists()
    job = project.cli("run", "daily")
    assert (job.code, "`metrics-agent init`" in job.err) == (1, True)


def test_init_without_a_tracker_warns_only_if_it_finds_no_logs_either(project, claude_home):
    shutil.rmtree(project.beads)
    assert project.cli("init").err == ""
    shutil.rmtree(Path.home() / ".claude")
    assert "no agent's logs were found" in project.cli("init", "--force").err


def test_with_a_configuration_each_agent_is_mentioned_once(project, claude_home):
    project.configure(timezone="UTC")
    notes = [project.cli("report").err for _ in range(2)]
    (Path.home() / ".codex/sessions").mkdir(parents=True)
    notes.append(project.cli("report").err)
    assert [("Claude Code" in note, "Codex" in note) for note in notes] == [
        (True, False),
        (False, False),
        (False, True),
    ]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", f"sources:\n  {CLAUDE}\n"),
        ("timezone: UTC  # ours", f"timezone: UTC  # ours\nsources:\n  {CLAUDE}\n"),
        (
            "sources:  # café\n  # github: {}\ntimezone: UTC\n",
            f"sources:  # café\n  {CLAUDE}\n  # github: {{}}\ntimezone: UTC\n",
        ),
        (
            "sources:\n    # mine\n    codex: {paths: [x]}\n",
            f"sources:\n    {CLAUDE}\n    # mine\n    codex: {{paths: [x]}}\n",
        ),
        ("sources: {codex: {paths: [x]}}\n", f"sources: {{{CLAUDE}, codex: {{paths: [x]}}}}\n"),
        ("sources: {}\n", f"sources: {{{CLAUDE}}}\n"),
        ("---\n  timezone: UTC\n", f"---\n  timezone: UTC\n  sources:\n    {CLAUDE}\n"),
    ],
)
@pytest.mark.parametrize(
    ("codec", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r\n")]
)
def test_init_adds_what_is_new_and_keeps_every_other_byte(project, claude_home, before, after, codec, ending):
    if not before:
        codec, ending = "utf-8", "\n"
    path = project.write("metrics-agent.yaml", before.replace("\n", ending).encode(codec))
    result = project.cli("init", "--json").json
    assert (result["updated"], result["sources"]) == ([str(path)], {"claude_code": ["~/.claude"]})
    ending = ending if "\n" in before else "\n"
    assert path.read_bytes() == after.replace("\n", ending).encode(codec)
    assert project.cli("init", "--json").json["updated"] == []


@pytest.mark.parametrize("text", ["sources:\n  claude_code: {paths: [elsewhere]}\n", "sources:\n  # claude_code: {}\n"])
def test_init_leaves_a_source_that_the_user_has_set_or_commented_out(project, claude_home, text):
    path = project.write("metrics-agent.yaml", text)
    assert (str(path) in project.cli("init", "--json").json["kept"], path.read_text()) == (True, text)


@pytest.mark.parametrize(("text", "advice"), [('{"timezone": "UTC"}', CLAUDE), ("broken: [", "not valid YAML")])
def test_init_says_why_it_could_not_add(project, claude_home, text, advice):
    path = project.write("metrics-agent.yaml", text)
    result = project.cli("init")
    assert (advice in result.err, path.read_text(), list(project.root.glob(".*.new"))) == (True, text, [])


def test_init_keeps_a_link_and_the_permissions(project, claude_home):
    target = project.write("team/settings.yaml", "timezone: UTC\n")
    target.chmod(0o600)
    (link := project.root / "metrics-agent.yaml").symlink_to(target)
    project.cli("init")
    assert (link.is_symlink(), CLAUDE in target.read_text(), target.stat().st_mode & 0o777) == (True, True, 0o600)


def test_doctor_says_that_cursor_records_no_tokens(project):
    project.track(issue("a"))
    assert "cursor" not in project.cli("doctor").out.lower().replace(project.root.parent.name.lower(), "")
    (Path.home() / ".cursor").mkdir()
    assert "Found at ~/.cursor. Cursor records no tokens" in project.cli("doctor").out


def test_a_bad_line_is_warned_of_once_and_doctor_keeps_it(project, claude):
    claude(assistant("m1"), "bad")
    project.track(issue("a"), "bad")
    first = project.cli("report").err
    assert ("issues.jsonl:2" in first, "s1.jsonl:2" in first) == (True, True)
    project.track(issue("b"), issue("a"), "bad")
    assert [project.cli(command).err for command in ("report", "collect", "stats", "ledger")] == [""] * 4
    assert "issues.jsonl:3" in project.cli("doctor").out
    project.track(issue("b"), issue("a"), "bad", "worse")
    assert project.cli("collect").err == "Warning: .beads/issues.jsonl:4: not a JSON object\n"


def test_a_bad_line_beyond_those_listed_and_one_that_comes_back_are_news(project):
    def warnings(bad):
        project.track(issue("a"), *["bad"] * bad)
        return project.cli("report").err

    assert "and 195 more lines" in warnings(200)
    assert "beads has 2 more bad lines" in warnings(202)
    assert (warnings(0), "issues.jsonl:2" in warnings(1)) == ("", True)


@pytest.mark.parametrize("days_old", [1, 60], ids=["current", "stale"])
def test_reports_do_not_repeat_old_bad_lines(project, days_old):
    task = issue("a", created_at=ago(days=days_old))
    project.track(task, task, "bad")
    assert "issues.jsonl:3" in project.cli("report", "--full").err
    for command in (["report"], ["report", "weekly"], ["health"]):
        again = project.cli(*command, "--no-collect")
        assert re.findall("bad line|repeated id", again.out + again.err) == []
    assert ".beads/issues.jsonl" in project.cli("report", "--full").out
    assert "Skipped 1 bad line" in project.cli("doctor").out
