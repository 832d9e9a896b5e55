"""`doctor` and the report say when an agent's records are not read whole."""

from collectors.agent_logs.parsing.rows import OwnTotal, UnknownUsage
from tests.support.project import issue
from tests.support.stored_rows import at, call, session, store
from tests.support.telemetry import assistant


def checks(project):
    return {check["name"]: check for check in project.cli("doctor", "--json").json["checks"]}


def test_a_gap_is_named_with_its_version_and_size_while_it_is_in_the_window(project, claude):
    project.track(issue("a"))
    claude(assistant("m1"))
    project.collect()
    assert ("claude_code usage" in checks(project), "incomplete" in project.cli("report", "--full").out) == (
        False,
        False,
    )
    store(
        project,
        session("s", 21, agent_version="9.1 <!here>"),
        call("c", 20, (100_000, 10_000), "s"),
        OwnTotal(session_id="s", counted_at=at(21), tokens=150_000, cost_usd=0.6),
        UnknownUsage(session_id="s", record_id="r", seen_at=at(21), shape="side_call.usage", tokens=12_000),
    )
    sentences = [
        "Claude Code 9.1 <!here>: in 1 session, its own total is 40k tokens and $0.15 more than is counted here. "
        "See session s (Claude Code · 2026-01-06 20:00).",
        "Claude Code 9.1 <!here>: 1 record has usage that is not counted (side_call.usage, about 12k tokens), "
        "so sums of its tokens and dollars are lower bounds. See session s (Claude Code · 2026-01-06 20:00).",
    ]
    assert (checks(project)["claude_code usage"]["problems"], project.report().source("claude_code").gaps) == (
        sentences,
    ) * 2
    assert f"Spend may be incomplete. {sentences[0]}" in " ".join(project.cli("report", "--full").out.split())
    slack = project.cli("report", "--full", "--format", "slack").out
    assert ("40k tokens and $0.15 more" in slack, "<!here>" in slack) == (True, False)
    project.advance(days=3)
    assert project.report().source("claude_code").gaps == []
    assert len(checks(project)["claude_code usage"]["problems"]) == 2
