"""The hook's own light readers give real sessions the warehouse's dollars."""

import json
import tarfile

import pytest

from benchmarks.teams import TEAMS
from metrics_agent.guard import hook
from metrics_agent.guard.store import Store
from tests.support.needs import shared


def assert_same_dollars(project, agent, folder, sessions):
    project.list_source(agent, folder)
    project.configure(state_dir="hooks")
    for session, path in sessions.items():
        event = json.dumps({"session_id": session, "transcript_path": str(path), "hook_event_name": "Stop"})
        reply = hook.answer(["--agent", agent, "--repo", str(project.root)], event.encode())
        assert reply is None or "no price" in reply["systemMessage"]
    project.configure(state_dir="collected")
    project.agent().collect(agent)
    # What only a session's closing total shows reaches the hook through a collection.
    query = """SELECT call_id, session_id, cost_usd::DOUBLE FROM model_calls
               WHERE cost_usd > 0 AND NOT starts_with(call_id, 'total:') AND NOT is_approximate"""
    theirs = sorted(usd for _, _, usd in project.rows(query))
    with Store(str(project.root / "hooks")) as store:
        ours = sorted(usd for (usd,) in store.db.execute("SELECT usd FROM calls"))
        total = sum(store.session_usd(f"{agent}:{session}") for session in sessions)
    assert len(theirs) > 20
    assert (len(ours), total) == (len(theirs), pytest.approx(sum(theirs), abs=1e-4))
    assert ours == pytest.approx(theirs, abs=1e-8)


@pytest.mark.parametrize("team", TEAMS)
def test_a_team_of_claude_code(project, tmp_path, team):
    with tarfile.open(shared(f"data/teams/{team}.tar.xz")) as archive:
        archive.extractall(tmp_path, (each for each in archive if "/transcripts/" in each.name), filter="data")
    folder = tmp_path / team / "transcripts/claude"
    assert_same_dollars(project, "claude_code", folder, {path.stem: path for path in folder.glob("projects/*/*.jsonl")})


def test_codex(project):
    folder = shared("data/telemetry/codex")
    assert_same_dollars(
        project, "codex", folder, {path.stem[-36:]: path for path in sorted(folder.rglob("rollout-*.jsonl"))}
    )
