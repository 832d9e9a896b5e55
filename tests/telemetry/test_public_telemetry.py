"""Real transcripts and the plugin's own output, against totals that were worked out elsewhere."""

import json
import shutil

import pytest

from tests.support.needs import shared

EVERYTHING = {"days": 3000, "now": "2027-01-01"}
TOKENS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")


def oracle(name="oracle.json"):
    return json.loads(shared(f"data/telemetry/{name}").read_text())


def hermes_copy(project):
    """Opening a WAL database makes side files, which do not belong beside the originals."""
    return shutil.copytree(shared("data/telemetry/hermes"), project.root / "hermes", copy_function=shutil.copyfile)


@pytest.mark.parametrize(
    ("source", "folder", "cost", "calls"),
    [("claude_code", "claude", "totalCost", 203), ("codex", "codex", "costUSD", 101)],
)
def test_tokens_match_exactly_and_dollars_to_the_cent(project, source, folder, cost, calls):
    expected = oracle()["expected"][folder]
    project.list_source(source, shared(f"data/telemetry/{folder}"))
    names = ("inputTokens", "cacheReadTokens", "cacheCreationTokens", "outputTokens")
    assert project.totals(*TOKENS, **EVERYTHING) == tuple(expected[name] for name in names)
    assert project.totals("cost_usd", "calls", **EVERYTHING) == (pytest.approx(expected[cost], abs=1e-5), calls)


def test_claude_tool_calls_match(project):
    expected = oracle()["independent"]["claude_with_nested"]
    project.list_source("claude_code", shared("data/telemetry/claude"))
    project.totals()
    counts = project.rows("SELECT count(*), count(*) FILTER (outcome <> 'ok') FROM tool_calls")
    assert counts == [(expected["tool_calls"], expected["tool_errors"])]


def test_otel_spans(project):
    project.list_source("otel", shared("data/telemetry/otel"))
    assert project.totals("calls", *TOKENS, **EVERYTHING) == (2, 4000, 9000, 9000, 500)


def test_hermes_state(project):
    project.list_source("hermes_state", hermes_copy(project) / "state.db")
    assert project.totals("calls", *TOKENS, "unpriced_calls", **EVERYTHING) == (8, 32_400, 11_000, 0, 2680, 2)


def test_the_plugins_results_but_for_its_known_quirks(project):
    folder, expected = hermes_copy(project) / "telemetry", oracle("hermes/oracle.json")
    project.list_source("hermes_telemetry", folder / "telemetry.db")
    project.configure(budget_file=str(folder / "budget.yaml"))
    reply = project.stats(days=60, now=expected["now"])
    # With no input the plugin takes the ratio as 0, where its own formula divides by 1.
    scores = {
        row["session_id"]: 98.5 if row["tokens_out"] and not row["tokens_in"] else row["efficiency_score"]
        for row in expected["efficiency"]
    }
    assert {row["session_id"]: row["efficiency_score"] for row in reply["efficiency"]["sessions"]} == scores
    ours, theirs = (
        {(row["smell"], row["severity"], row["session_id"]) for row in rows if not row.get("is_running")}
        for rows in (reply["smells"]["findings"], expected["smells"])
    )
    assert ours == theirs
    assert {row["session_id"] for row in reply["smells"]["findings"] if row["is_running"]} == {"still_running"}
    assert sum(reply["smells"]["counts"].values()) == len(theirs)
    # The plugin books a session on the day it began, and so leaves $4.50 of June's spend in May.
    assert reply["forecast"]["spent_so_far_usd"] == pytest.approx(
        expected["forecast"]["global//monthly"]["spent_so_far_usd"] + 4.5
    )
