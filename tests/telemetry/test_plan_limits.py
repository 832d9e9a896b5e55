"""Plans' limits: Codex's records, Claude Code's status line and refusals, and the pace."""

import json
import os
import subprocess
import sys
from datetime import timedelta

import pytest

from collectors.agent_logs import claude_code_samples
from metrics_agent.surfaces.cli import statusline
from metrics_agent.surfaces.cli.main import run_command
from tests.support.project import NOW, ago, lines
from tests.support.telemetry import assistant, codex_line, token_count

TURN = "019c8a4d-f931-7323-8939-64390c636ca9"
WEEK = 10_080


def unix(hours_ahead):
    return int(NOW.timestamp() + hours_ahead * 3600)


def iso(hours_ahead):
    return f"{NOW + timedelta(hours=hours_ahead):%Y-%m-%dT%H:%M:%SZ}"


def reading(hours, used, resets_in=2.0, minutes=300, limit_id=None, **window):
    primary = {"used_percent": used, "window_minutes": minutes} | (window or {"resets_at": unix(resets_in)})
    limits = {"limit_id": limit_id, "primary": primary, "secondary": None}
    return codex_line("token_count", hours, info=None, rate_limits=limits)


def rollout(project, name, *records, home="codex", hours=200, cwd="/code", **meta):
    start = codex_line("session_meta", hours, id=name, cwd=cwd, **meta)
    project.write(f"{home}/sessions/rollout-{name}.jsonl", lines([start, *records]))
    project.list_source("codex", "codex*")


def windows(project, *keys, **options):
    result = project.cli("limits", "--json", **options)
    assert result.code == 0, result.err
    return [tuple(window[key] for key in keys) for window in result.json["windows"]]


def test_the_pace_and_every_shape_of_codexs_readings(project):
    # By limit: its readings, as hours ago and percent; its window; and what is used, the outlook, and hours until the end.
    cases = {
        "faster lately": ([(2.5, 5), (1, 20), (0, 60)], {}, (60, "runs_out", 1)),
        "resets first": ([(1, 20), (0, 40)], {}, (40, "lasts", None)),
        "one reading": ([(0, 75)], {}, (75, "runs_out", 1)),
        "idle": ([(1, 90), (0, 90.5)], {}, (90.5, "lasts", None)),
        "old": ([(2, 50)], {}, (50, "unknown", None)),
        "overdue": ([(1.5, 10), (0.5, 90)], {}, (90, "unknown", None)),
        "just begun": ([(0, 2)], {"resets_in": 4.95}, (2, "unknown", None)),
        "used up": ([(1, 90), (0.5, 100)], {}, (100, "used_up", -0.5)),
        "out of order": ([(0.02, 100), (0.01, 99)], {}, (100, "used_up", -0.02)),
        "limit raised": ([(1, 90), (0, 20)], {}, (20, "unknown", None)),
        "a week": ([(24, 20), (1, 50), (0, 60)], {"minutes": WEEK, "resets_in": 72}, (60, "runs_out", 24)),
        "in seconds": ([(0, 75)], {"resets_in_seconds": 7200}, (75, "runs_out", 1)),
        "no length": ([(0, 75)], {"minutes": None}, (75, "unknown", None)),
        "no reset": ([(0.1, 75)], {"resets_at": None}, (75, "unknown", None)),
        "no reset, old": ([(1, 75)], {"resets_at": None}, None),
        "has reset": ([(1, 99)], {"resets_in": 0}, None),
        "not yet": ([(-1, 50)], {}, None),
        "nonsense": ([(0, "half"), (0, -1), (0, True), (0, None)], {}, None),
    }
    records = [reading(*each, limit_id=name, **how) for name, (given, how, _) in cases.items() for each in given]
    earlier_window = reading(3.5, 95, resets_in=-3, limit_id="one reading")
    rollout(project, "a", earlier_window, *records, codex_line("token_count", 0, rate_limits=[1]))
    found = windows(project, "limit_id", "used_percent", "outlook", "runs_out_at")
    assert {name.removesuffix(" primary"): rest for name, *rest in found} == {
        name: [*wanted[:2], wanted[2] and iso(wanted[2])] for name, (_, _, wanted) in cases.items() if wanted
    }
    past = project.cli("limits", "--json").json["past_windows"]
    assert {each["limit_id"]: each["reset_at"] for each in past} == {"has reset": iso(0), "no reset, old": None}


def test_copies_in_forks_and_resumed_threads_are_not_new_readings(project):
    def history(hours):
        return [codex_line("turn_context", hours, turn_id=TURN), reading(hours, 10)]

    next_turn = codex_line("turn_context", 0.2, turn_id="next")
    rollout(project, "parent", *history(2), reading(1, 40), next_turn, reading(0.2, 40))
    rollout(project, "at-once", reading(0.1, 11), hours=0.1, forked_from_id="parent")
    rollout(project, "slowly", *history(0.05), hours=0.1, forked_from_id="parent")
    assert windows(project, "used_percent", "age_minutes") == [(40, 60)]


def test_the_same_figure_with_a_new_call_is_a_new_reading(project):
    calls = [token_count((tokens, 0, 1), (10, 0, 1), hours) for tokens, hours in ((10, 1), (20, 0.25))]
    for call in calls:
        call["payload"]["rate_limits"] = reading(0, 40)["payload"]["rate_limits"]
    for count, age in ((1, 60), (2, 15)):
        rollout(project, "a", *calls[:count])
        assert windows(project, "age_minutes") == [(age,)]
    assert windows(project, "age_minutes", now=ago(0.5)) == [(30,)]


def test_accounts_on_one_machine_stay_apart(project):
    call = token_count((10, 0, 1), (10, 0, 1), 1)
    rollout(project, "a", call, reading(1, 10), cwd="/home/dev1/shop")
    rollout(project, "b", call, reading(0.5, 20), cwd="C:\\Users\\dev2\\shop")
    rollout(project, "c", reading(0.4, 30), home="codex-work", creator_account_id="account-1")
    rollout(project, "d", reading(0.3, 40), home="codex-work", creator_account_id="account-2")
    found = dict(windows(project, "used_percent", "account"))
    assert (found[10], found[20]) == (f"{project.root}/codex, dev1", f"{project.root}/codex, dev2")
    assert found[30] != found[40] and found[30].startswith(f"{project.root}/codex-work, login ")
    assert "account-" not in str(project.rows("FROM limit_readings"))


@pytest.fixture
def redraw(project, monkeypatch):
    """Run the status line at a time, with a status or other bytes on stdin. Return its output."""
    transcript = project.write("claude/projects/p/s1.jsonl", lines([assistant("m1", 1)]))
    project.list_source("claude_code", "claude")

    def run(used=23.5, *arguments, hours=0.0, content=None, **more):
        limits = {"five_hour": {"used_percentage": used, "resets_at": unix(2)}}
        status = {"session_id": "s1", "transcript_path": str(transcript), "rate_limits": limits} | more
        stdin = project.write("stdin", json.dumps(status) if content is None else content)
        with stdin.open() as file, monkeypatch.context() as patch:
            patch.setattr(sys, "stdin", file)
            patch.setattr(statusline.time, "time", lambda: unix(-hours))
            assert run_command(["statusline", *arguments]) == 0
        return project.capsys.readouterr().out

    os.utime(transcript, (unix(-1), unix(-1)))
    return run


def test_the_status_line_feeds_limits_and_doctor_notices_its_end(project, redraw):
    assert '"command": "metrics-agent statusline"' in project.cli("limits").out
    shown = redraw(20, hours=0.9, model={"display_name": "Opus\x1b\n5"}, context_window={"used_percentage": 42.4})
    assert shown == "Opus 5 · context 42% · 5h 20% (resets in 2h 54m)\n"
    # An idle session is redrawn with the figures of its last answer, an hour ago.
    redraw(20, hours=0.5)
    assert windows(project, "used_percent", "age_minutes") == [(20, 60)]
    redraw(60)
    keys = "agent", "window_minutes", "used_percent", "resets_at", "runs_out_at"
    assert windows(project, *keys) == [("claude_code", 300, 60, iso(2), iso(1))]
    assert "statusLine" not in project.cli("limits").out

    def state():
        checks = project.cli("doctor", "--json", now=ago(-7)).json["checks"]
        return [check["state"] for check in checks if check["name"] == "status line"]

    assert state() == ["ok"]
    project.write("claude/projects/p/s2.jsonl", lines([assistant("m2", -6, session="s2")]))
    assert state() == ["warning"]


def test_the_status_line_survives_any_input_and_passes_it_on(project, redraw):
    odd = [{"rate_limits": value} for value in ([], {"five_hour": 3}, {"five_hour": {"used_percentage": float("nan")}})]
    for content in (
        "",
        "{",
        "[]",
        b"\xff",
        "[" * 100_000,
        '{"model": {"display_name": "\\ud800"}}',
        *map(json.dumps, odd),
    ):
        assert redraw(content=content).count("\n") == 1
    assert redraw(hours=-3) == "Claude Code\n"
    assert not (project.root / "claude/metrics-agent").exists()
    assert redraw(1, "--then", "read -r line; printf '\\033[1m%s' \"$line\"", content="mine\n") == "\x1b[1mmine"
    project.write("claude/metrics-agent", "a file in the folder's place")
    assert "5h 1%" in redraw(1, "--then", "exit 1")


def test_the_samples_stay_bounded_and_a_torn_line_loses_only_itself(project, redraw, monkeypatch):
    monkeypatch.setattr(claude_code_samples, "MAX_FILE_BYTES", 500)
    for used in range(40):
        redraw(used, hours=1 - used / 100)
    folder = project.root / "claude/metrics-agent"
    assert sum(file.stat().st_size for file in folder.iterdir()) < 1500
    with (folder / "limits.samples").open("a") as file:
        file.write('{"at": 1, "session_id": "s1", "li')
    redraw(77)
    project.list_source("claude_code", "claude/projects")
    assert windows(project, "used_percent") == [(77,)]


def test_the_status_line_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "metrics_agent", "statusline"]
    done = subprocess.run(command, input="{}", capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert imported & {"duckdb", "msgspec", "yaml", "jinja2"} == set()


def test_only_a_refusal_that_names_its_window_counts(project, claude):
    def refusal(name, **more):
        return assistant(name, 1, model="<synthetic>", isApiErrorMessage=True, error="rate_limit", **more)

    def quota(window, status="rejected"):
        return {"status": status, "rateLimitType": window, "resetsAt": unix(2)}

    claude(
        refusal("a", quotaLimits=quota("five_hour")),
        refusal("b", apiErrorParams={"rate_limit_info": quota("seven_day_opus")}),
        refusal("c", quotaLimits=quota("seven_day", "allowed_warning")),
        refusal("d", quotaLimits=quota("overage")),
        refusal("e", apiErrorStatus=429),
    )
    assert windows(project, "limit_id", "window_minutes", "used_percent", "runs_out_at") == [
        ("claude_code", 300, 100, iso(-1)),
        ("opus", WEEK, 100, iso(-1)),
    ]
