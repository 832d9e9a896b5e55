"""The manual's ClickHouse views, held to `spend` and `ledger` on a machine that merges the same exports."""

from collections import Counter

import duckdb
import pytest

from metrics_agent.metrics.spend.breakdown import KEYS
from tests.compatibility import samples
from tests.linking.team import Team
from tests.support.clickhouse import ask, need_clickhouse, recipe
from tests.support.needs import ROOT
from tests.support.project import closed, issue, lines
from tests.support.stored_rows import call, session, store, total
from tests.support.telemetry import HermesState, HermesTelemetry, assistant, span

ZONE = "Asia/Kolkata"
PRICES = {"unit": {"input": 1, "output": 0}, "toy": {"input": 1000, "output": 1000}}
WINDOW = ("--days", 60, "--no-collect", "--json")
SUMS = ("cost_usd", "tokens", "calls", "unpriced_calls")


def summed(rows, *keys):
    sums = Counter()
    for row in rows:
        for name in SUMS:
            sums[(*(row[key] for key in keys), name)] += row[name] or 0
    return {key: round(value, 6) for key, value in sums.items()}


def work_on_two_machines(laptop, server):
    team = Team(laptop)
    done = team.session("done", gitBranch="main").write("a.py").commit("Done")
    done.subagent("helper").read()
    team.git("checkout", "-q", "-b", "next")
    team.session("begun").read().write("b.py").commit("Begun").read()
    team.save()
    server.track(issue("t-1", "in_progress"), closed("t-2", close_reason="duplicate"))
    server.session("claimed", None, "bd update t-1 --claim", None)
    server.session("dropped", "bd update t-2 --claim", None, hours=30)
    laptop.configure(prices=PRICES)


def record_twice(laptop, server):
    """Gives both machines records of the same calls, in each way that can happen."""
    home = {"cwd": "/home/ann/notes"}
    # Midnight in the zone is at 18:30 UTC. The first two are in different months there, and in one in UTC.
    shared = [assistant("old", 24 * 7 + 18, **home), assistant("new", 24 * 7 + 17, **home)]
    shared += [assistant("unpriced", 6, model="nobody-knows", **home)]
    shared += [assistant("gateway", hours, session="gated", requestId=None, **home) for hours in (9, 8)]
    partial, whole = (assistant("cut", 5, tokens=(10, output), **home) for output in (1, 500))
    resumed = [shared[0] | {"sessionId": "resumed"}, assistant("later", 1, session="resumed", **home)]
    aside = assistant("unpriced", 4, model="nobody-knows", isSidechain=True, agentId="x", requestId="other", **home)
    laptop.write("../claude/projects/p/one.jsonl", lines([*shared, partial, assistant("traced", 3, **home)]))
    server.write("../claude/projects/p/one.jsonl", lines([*shared[1:], whole]))
    server.write("../claude/projects/p/resumed.jsonl", lines(resumed))
    laptop.write("../claude/projects/p/aside.jsonl", lines([assistant("main", 7, **home)]))
    server.write("../claude/projects/p/aside.jsonl", lines([aside | assistant("main", 4, requestId="other", **home)]))

    used = {"usage__input_tokens": 10, "usage__output_tokens": 100}
    spans = [
        span("a", "chat", trace="t1", hours=3, response__id="traced", **used),
        span("b", "chat", trace="t2", hours=6, conversation__id="s1", **used),
        span("c", "chat", trace="t3", response__id="only-traced", **used),
    ]
    server.list_source("otel", "otel.jsonl")
    server.write("otel.jsonl", lines(spans))

    for site, calls in ((laptop, 2), (server, 3)):
        site.list_source("hermes_state", "state.db")
        HermesState(site.root / "state.db").session("counted", calls, (1000 * calls, 100), 0.01 * calls)
        site.list_source("hermes_telemetry", "telemetry.db")
        plugin = HermesTelemetry(site.root / "telemetry.db")
        plugin.run(f"own-{calls}")
        plugin.run("equal-calls", [(500, 200)] * calls)
    store(laptop, session(), total(3, (1800, 100)))
    store(server, session(), call("a", 1), total(3, (1800, 100)))


def test_the_views_give_our_totals_with_each_call_once(machine, hub, bucket):
    need_clickhouse()
    laptop, server = (
        machine(name, repo, prices=PRICES, export={"name": name, "labels": True})
        for name, repo in (("laptop", "shop"), ("server", "api"))
    )
    work_on_two_machines(laptop, server)
    record_twice(laptop, server)
    exported = sum(site.export(bucket).rows["model_calls"] for site in (laptop, server))
    hub.configure(prices=PRICES, timezone=ZONE)
    assert hub.collect()["fleet"].outcome == "ok"
    assert hub.rows("SELECT count(*) FROM model_calls")[0][0] < exported - 8

    spend, ledger, old_recipe = ask(
        recipe("views", bucket, ZONE),
        "SELECT * FROM spend",
        "SELECT * FROM ledger",
        f"SELECT count() AS calls FROM ({recipe('calls', bucket)}) WHERE call_id IN ('new', 'old', 'cut')",
    )
    assert old_recipe == [{"calls": 3}]
    for key in KEYS:
        assert summed(spend, key) == summed(hub.cli("spend", "--by", key, "--limit", 0, *WINDOW).json["rows"], key)
    ours, theirs = hub.cli("ledger", *WINDOW).json, summed(ledger, "outcome")
    assert all(ours["by_outcome"].values())
    assert {name: theirs[name, "cost_usd"] for name in ours["by_outcome"]} == pytest.approx(ours["by_outcome"])
    assert {name: theirs[name, "tokens"] for name in ours["by_outcome"]} == ours["tokens_by_outcome"]


def test_an_export_from_the_first_release_has_its_spend_and_unknown_outcomes(tmp_path):
    need_clickhouse()
    samples.unpack(ROOT / "tests/compatibility/releases/0.1.0", tmp_path)
    (ledger,) = ask(recipe("views", tmp_path / "export"), "SELECT * FROM ledger")
    stored = f"SELECT sum(calls), sum(cost_usd)::DOUBLE FROM '{tmp_path}/export/model_calls/*/*/*.parquet'"
    ((calls, dollars),) = duckdb.execute(stored).fetchall()
    found = summed(ledger, "outcome")
    assert (found[None, "calls"], found[None, "cost_usd"]) == (calls, pytest.approx(dollars))


def test_labels_are_exported_only_on_request_and_do_not_hinder_a_restore(machine, bucket):
    site = machine("one", export={"labels": True})
    site.track(closed("t-1"))
    site.session("s", "bd update t-1 --claim", None)
    assert site.export(bucket).rows["call_labels"] == 1
    assert machine("new").cli("restore", "--from", bucket, "--json").json["rows"]["model_calls"] == 2
    site.configure(export={})
    site.export(bucket, collect=False)
    assert list(bucket.glob("call_labels/*/*/*")) == []
