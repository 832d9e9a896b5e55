"""Collecting in any number of steps equals collecting once."""

import itertools
import shutil

from hypothesis import given, settings
from hypothesis import strategies as st

from collectors.agent_logs import claude_code
from collectors.agent_logs.parsing import appended, workers
from metrics_agent.ingest import agent_logs
from metrics_agent.ingest.plan import CollectRequest
from metrics_agent.sources import AGENT_LOGS, needing_collection
from metrics_agent.surfaces.cli import progress
from metrics_agent.warehouse import derived
from tests.support.project import lines
from tests.support.telemetry import HermesTelemetry, assistant, codex_line, span, token_count, tool_turns, user

FILES = {
    "claude/projects/p/s1.jsonl": lines(
        [
            assistant("grows", 9, tokens=(10, 1), stop=None),
            assistant("grows", 8.9, tokens=(10, 90)),
            *tool_turns(
                [("Bash", {"command": "bd update s-1 --claim"}), ("Bash", {"command": "make"}, "Exit code 1", True)]
            ),
            "{bad",
            assistant("shared", 7),
            user("[Request interrupted by user]", 6),
        ]
    ),
    "claude/projects/p/s0.jsonl": lines(
        [assistant("shared", 7, session="s0"), assistant("grows", 8.9, agentId="a", isSidechain=True, requestId="x")]
    ),
    "codex/sessions/a.jsonl": lines(
        [
            codex_line("session_meta", id="a"),
            codex_line("turn_context", model="gpt-5", turn_id="1"),
            codex_line(
                "function_call", name="shell", call_id="c", arguments='{"command": ["bash", "-lc", "bd close s-1"]}'
            ),
            *[token_count((100, 0, 5), (100, 0, 5))] * 2,
            codex_line("function_call_output", call_id="c", output="Exit code: 0"),
            token_count((300, 50, 9), (200, 50, 4)),
        ]
    ),
    "traces/a.jsonl": lines([span("c", "chat", "r", usage__input_tokens=9), span("t", "execute_tool", "r")]),
    "traces/b.jsonl": lines([span("r", "invoke_agent", conversation__id="conv", usage__input_tokens=9)]),
}
TABLES = ("model_calls", "tool_calls", "session_events", "session_facts")
FOLDERS = itertools.count()


def collected(project, steps):
    """Each step says how much of each file, and of the Hermes database, has been written."""
    for folder in ("claude", "codex", "traces", "hermes"):
        shutil.rmtree(project.root / folder, ignore_errors=True)
    project.configure(state_dir=f"state-{next(FOLDERS)}")
    hermes, runs = HermesTelemetry(project.root / "hermes/telemetry.db"), 0
    for name, path in (
        ("claude_code", "claude"),
        ("codex", "codex"),
        ("otel", "traces"),
        ("hermes_telemetry", hermes.path),
    ):
        project.list_source(name, path)
    for *shares, run_share in steps:
        for (name, content), share in zip(FILES.items(), shares, strict=True):
            project.write(name, content[: round(len(content) * share)])
        for runs in range(runs + 1, round(4 * run_share) + 1):  # noqa: B020
            hermes.run(
                f"r{runs}",
                [(5, 1)] * 2,
                [("patch", 0)] * 2,
                parent=f"r{runs + 1}",
                profile=str(runs) if runs == 4 else None,
            )
        skipped = project.stats("usage")["sources"]
    return [sorted(project.rows(f"FROM {table}"), key=str) for table in TABLES], skipped


@settings(max_examples=3)
@given(st.lists(st.lists(st.integers(1, 19), min_size=2, max_size=2).map(sorted), min_size=6, max_size=6))
def test_any_steps_equal_one(project, cuts):
    steps = [[cut[step] / 20 for cut in cuts] for step in range(2)]
    assert collected(project, [*steps, [1] * 6]) == collected(project, [[1] * 6])


def test_small_slices_equal_one(project, monkeypatch):
    once = collected(project, [[1] * 6])
    assert all(once[0])
    monkeypatch.setattr(appended, "_SLICE_BYTES", 1)
    monkeypatch.setattr(agent_logs, "_ROWS_PER_COMMIT", 1)
    assert collected(project, [[1] * 6]) == once


def test_an_import_that_dies_before_its_facts_are_derived_is_finished_by_the_next_command(project, hermes, monkeypatch):
    hermes.run("a")
    with monkeypatch.context() as patch:
        patch.delenv("METRICS_AGENT_DEBUG")
        patch.setattr(derived, "refresh", lambda *_: 1 / 0)
        assert project.cli("collect").code == 1
    assert (list(project.sessions()), project.totals("calls")) == (["a"], (1,))


def test_with_nothing_new_the_warehouse_is_not_written(project, hermes):
    hermes.run("a")
    project.totals()
    path = project.agent().warehouse.path
    before = path.stat().st_mtime_ns
    assert (project.totals("calls"), path.stat().st_mtime_ns) == ((1,), before)


def test_a_long_import_shows_progress_on_stderr(project, claude, monkeypatch):
    claude(assistant("a"))
    assert project.cli("stats", "--json").err == ""
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    claude(assistant("b"), name="more")
    outcome = project.cli("stats", "--json")
    assert "Importing claude_code: 100%" in outcome.err
    assert outcome.json["efficiency"]["count"] == 1


def test_worker_processes_give_the_same_rows(project, monkeypatch):
    once = collected(project, [[1] * 6])
    monkeypatch.setattr(workers, "count_for", lambda jobs: 2)
    assert collected(project, [[0.5] * 6, [1] * 6]) == once


def test_a_worker_that_dies_fails_its_source_and_loses_nothing(project, claude, monkeypatch):
    claude(assistant("a"))
    with monkeypatch.context() as patch:
        patch.setattr(workers, "count_for", lambda jobs: 2)
        patch.setattr(workers, "_PROGRAM", "raise SystemExit(9)")
        assert "died" in project.cli("stats").err
    assert project.totals("calls") == (1,)


def test_a_command_lists_a_logs_files_once_unless_another_collects_meanwhile(project, claude, monkeypatch):
    listings, find = [], claude_code.find
    monkeypatch.setattr(claude_code, "find", lambda path: listings.append(path) or find(path))
    claude(assistant("m1"))
    assert (project.totals("calls"), len(listings)) == ((1,), 1)

    agent = project.agent()
    with agent.warehouse.read() as db:
        _, scans = needing_collection(db, agent.config, AGENT_LOGS, agent.clock())
    claude(assistant("m2"), name="s2")
    project.totals()
    claude(assistant("m3"), name="s3")
    agent.collect_for(CollectRequest(scans=scans), "claude_code")
    assert project.rows("SELECT count(*) FROM model_calls") == [(3,)]
