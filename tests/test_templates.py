"""Templates only format. What they show is chosen and computed by the functions tested here."""

import io
from datetime import date, timedelta
from zoneinfo import ZoneInfo

import jinja2
import msgspec
import pytest
from jinja2 import nodes
from PIL import Image

import templates
from metrics_agent.rendering import new_renderer
from reports.model.ledger import ByOutcome, Comparison, Ledger, TokensByOutcome, UnitCost, Worker
from reports.model.parts import Task, by_field_name
from reports.model.report import (
    Alert,
    Knowledge,
    Machine,
    NamedTasks,
    Quality,
    Report,
    ReportWindow,
    RepositoryRow,
    SourceStatus,
    Swarm,
    Throughput,
    Trends,
    known_until,
)
from reports.model.telemetry import BudgetState, DaySpend, Spend, Telemetry
from reports.render import charts, selection, words
from reports.render.chart_image import png
from reports.render.charts import Chart, Series
from tests.support.project import NOW

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
ARITHMETIC = (nodes.Add, nodes.Sub, nodes.Mul, nodes.Div, nodes.FloorDiv, nodes.Mod, nodes.Pow)
COMPUTING_FILTERS = {"selectattr", "rejectattr", "sort", "dictsort", "groupby", "sum", "min", "max", "unique"}
# Asking whether a list has a value is no search in text.
LISTS = {"by", "partial_because", "without_readings"}
FORMATTING = sorted(templates.FOLDER.rglob("*.j2"))


def report(period="daily", **parts):
    start = NOW - (7 if period == "weekly" else 1) * DAY
    empty = {
        "sources": [],
        "swarm": Swarm(),
        "tasks": NamedTasks(),
        "agents": [],
        "knowledge": Knowledge(),
        "throughput": Throughput(),
        "quality": Quality(),
        "trends": Trends(),
        "recommendations": [],
        "alerts": [],
    }
    return Report(
        timestamp=NOW,
        period=period,
        period_key="key",
        date=start.date(),
        repository="shop",
        window=ReportWindow(start=start, end=NOW, timezone="UTC"),
        status="ok",
        summary="",
        **empty | parts,
    )


def source(name, state="ok", **fields):
    return SourceStatus(name=name, state=state, **{"collected_at": NOW} | fields)


def row(name, *sources, status="ok"):
    return RepositoryRow(name=name, status=status, sources=list(sources), swarm=Swarm(), throughput=Throughput())


def machine(name, state, *repositories, has_telemetry=False):
    return Machine(
        id=name,
        name=name,
        state=state,
        exported_at=NOW,
        has_telemetry=has_telemetry,
        repositories=list(repositories),
        failing_sources=[],
    )


def alert(id, state="new", rule="rule", **fields):
    return Alert(id=id, rule=rule, severity="warning", state=state, value=9, threshold=1, message=id, **fields)


def computations(text):
    tree = jinja2.Environment().parse(text)
    found = [*tree.find_all(ARITHMETIC), *(f for f in tree.find_all(nodes.Filter) if f.name in COMPUTING_FILTERS)]
    # A search in text, such as `"(" in source.detail`.
    found += [
        test
        for test in tree.find_all(nodes.Compare)
        if isinstance(test.expr, nodes.Const)
        and test.ops[0].op == "in"
        and isinstance(test.ops[0].expr, nodes.Getattr)
        and test.ops[0].expr.attr not in LISTS
    ]
    return [node.lineno for node in found]


def test_no_template_computes():
    assert computations('{{ a - b }}\n{{ a|sort }}\n{{ "(" in a.detail }}\n{{ a|number }}') == [1, 2, 3]
    assert {path.name: lines for path in FORMATTING if (lines := computations(path.read_text()))} == {}


@pytest.mark.parametrize(
    ("limit", "total", "expected"), [(2, None, 1), (5, None, 0), (None, None, 0), (2, 40, 38), (5, 40, 37), (2, 0, 0)]
)
def test_what_a_cut_list_leaves_out(limit, total, expected):
    assert selection.left_out("abc", limit, total) == expected


def test_zero_is_known_but_is_nothing_to_show():
    items = [{"n": None}, {"n": 0}, {"n": 3}]
    assert (selection.known(items, "n"), selection.lacking(items, "n")) == (items[1:], items[:1])
    assert selection.having(items, "n") == items[2:]
    assert (selection.highest(items, "n"), selection.highest(items[:1], "n")) == (3, 0)
    counts = {"a": 1, "b": None, "c": 4, "d": 0, "e": 1}
    assert (selection.commonest_first(counts), selection.total_count(counts)) == ([("c", 4), ("a", 1), ("e", 1)], 6)
    assert selection.from_first_activity([None, 0, 2, 0, None]) == [2, 0, None]


def test_warnings_name_every_shared_source_and_only_three_repositories():
    broken = source("beads", "failed")
    warnings, more = selection.source_warnings(
        report(
            sources=[broken, source("git"), source("stripe", "stale"), source("aws", "failed")],
            repositories=[row("quiet", source("beads", "stale", as_of=NOW)), *(row(name, broken) for name in "abcde")],
            machines=[machine("laptop", "stale", "quiet", "a")],
        )
    )
    assert [(each.repository, each.source.name) for each in warnings] == [
        (None, "stripe"),
        (None, "aws"),
        ("a", "beads"),
        ("b", "beads"),
        ("c", "beads"),
    ]
    assert more == 2


def test_sources_collected_before_the_end_are_grouped_by_time():
    late, early = NOW - HOUR, NOW - DAY
    sources = [source("a", as_of=late), source("b", as_of=early), source("c", as_of=late), source("d", as_of=NOW)]
    found = report(sources=[*sources, source("e", "stale", as_of=early), source("f")])
    assert selection.collected_early(found) == [(early, ["b"]), (late, ["a", "c"])]
    assert [name for name in "adef" if found.ends_early(name)] == ["a", "e"]


@pytest.mark.parametrize(("age", "collected", "expected"), [(3, 0, True), (2, 0, False), (3, 3, False)])
def test_a_state_is_old_after_two_hours_if_a_later_one_was_collected(age, collected, expected):
    found = report(sources=[source("beads", collected_at=NOW - collected * HOUR)], swarm=Swarm(as_of=NOW - age * HOUR))
    assert selection.has_old_state(found) is expected


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        (source("beads", detail="Read from bd."), True),
        (source("beads", "failed", detail="Broken."), False),
        (source("github", detail="Read from a/b."), False),
        (source("github", detail="Read from a/b (CI needs a permission)."), True),
        (source("knowledge", detail="Read from 2 files."), False),
        (source("knowledge", problems=["line 2"]), False),
        (source("stripe", detail="Read from Stripe (test)."), False),
        (source("stripe", "off", detail="No key is set."), True),
        (source("stripe", "off"), False),
    ],
)
def test_which_sources_get_a_footnote(status, expected):
    assert selection.footnoted_sources(report(sources=[status])) == [status] * expected


def test_a_thread_repeats_an_alert_only_to_add_its_tasks():
    alerts = [alert("quiet", silenced_until=NOW), alert("a", "ongoing"), alert("b"), alert("c", "resolved")]

    def listed(period, shown):
        return [
            (each.id, has_tasks) for each, has_tasks in selection.listed_alerts(report(period, alerts=alerts), shown)
        ]

    assert listed("daily", None) == [("a", False), ("b", True), ("c", False)]
    assert listed("daily", 2) == [("b", True), ("c", False)]
    assert listed("weekly", 6) == [("a", True), ("b", True)]


def test_an_alert_knows_its_age_and_its_number_of_tasks():
    items = [Task(id="a", title="")]
    assert alert("a", since=NOW - 5 * HOUR).hours_on(NOW) == 5
    assert alert("a", since=NOW - 5 * HOUR, resolved_at=NOW - 2 * HOUR).hours_on(NOW) == 3
    assert [alert("a", rule=rule, items=items).item_count for rule in ("queue_depth", "task_failure_rate")] == [9, 1]


def test_repositories_are_ranked_only_when_some_must_go():
    rows = [row("a"), row("b", status="unknown"), row("c", status="critical"), row("d", status="warning")]
    assert [each.name for each in selection.worst_off(rows, 3)] == ["c", "d", "b"]
    assert selection.worst_off(rows, 4) == selection.worst_off(rows, None) == rows


def test_a_daily_report_lists_machines_only_if_one_is_stale():
    ok, stale, retired = (machine(state, state) for state in ("ok", "stale", "retired"))
    assert selection.listed_machines(report(machines=[ok, retired])) == []
    assert selection.listed_machines(report("weekly", machines=[ok, retired])) == [ok]
    assert selection.listed_machines(report(machines=[ok, retired, stale])) == [stale, ok]


@pytest.mark.parametrize("form", [lambda ledger: ledger, by_field_name], ids=["in a report", "in a reply"])
def test_the_ledgers_shares_and_verdicts(form):
    tokens = {"total_tokens": 10, "tokens_by_outcome": TokensByOutcome(shipped=9, in_flight=1, abandoned=0)}
    priced = Ledger(total_usd=4, by_outcome=ByOutcome(shipped=1, in_flight=3, abandoned=0), **tokens)
    assert [each.share for each in selection.outcome_rows(form(priced))] == [0.25, 0.75, 0, None]
    assert [each.share for each in selection.outcome_rows(form(Ledger(**tokens)))] == [0.9, 0.1, 0, None]
    busy, idle = (Worker(name="a", tasks_abandoned=0, per_shipped_task=UnitCost(n=n)) for n in (2, 0))
    verdict = Comparison(kind="model", cheaper="a", dearer="b", ratio=2)
    compared = form(Ledger(agents=[busy, busy], models=[busy, busy], comparisons=[verdict]))
    assert [selection.lacks_verdict(compared, kind) for kind in ("agent", "model")] == [True, False]
    assert not selection.lacks_verdict(form(Ledger(agents=[busy, idle])), "agent")


def test_consecutive_commits_become_the_last_one():
    events = ["commit", "closed", "closed", "commit", "commit"]
    timeline = [{"event": event, "at": at} for at, event in enumerate(events)]
    kept = [(moment["at"], is_of_several) for moment, is_of_several in selection.collapse_commits(timeline)]
    assert kept == [(0, False), (1, False), (2, False), (4, True)]


def test_figures_are_formatted():
    assert [words.amount(value) for value in (1200.0, 9.5, 1.234)] == ["1,200", "9.50", "1.234"]
    assert [words.fine_percent(value) for value in (0, 0.04, 2.54, 12.6)] == ["0%", "under 0.1%", "2.5%", "13%"]
    assert [words.milliseconds(value) for value in (2.54, 1200.6)] == ["2.5 ms", "1,201 ms"]
    assert [words.reduction(value) for value in (20, -5, None)] == ["−20%", "+5%", "–"]
    assert [words.share_of(*pair) for pair in ((1, 4), (1, 0), (None, 4))] == ["25%", "unknown", "unknown"]
    assert [len(words.text_bar(value, 1000)) for value in (0, 1, 1000)] == [0, 1, 30]


def test_bars_are_placed_in_percent_of_the_plot():
    chart = Chart(title="", labels=list("abcd"), series=[Series("", [400, 0, None, 1])])
    assert chart.bars(chart.series[0].values) == [("a", 400, 3.75, 0, 17.5, 100), ("d", 1, 78.75, 99.2, 17.5, 0.8)]
    assert chart.level(100) == 25
    assert charts.bar_widths([("a", 8, "x"), ("b", 2, "y")], None) == [("a", 100, "x"), ("b", 25, "y")]
    assert [charts.meter_width(fraction) for fraction in (None, 0.256, 3)] == [0, 25.6, 100]


def test_data_is_known_as_far_as_that_of_the_source_read_last():
    failed, stale = source("a", "failed", as_of=NOW - 3 * DAY), source("b", "stale", as_of=NOW - 2 * DAY)
    assert known_until([failed, stale], NOW) == NOW - 2 * DAY
    assert known_until([failed, source("c")], NOW) == NOW
    assert known_until([source("d", "failed", collected_at=None)], NOW) is None


def test_days_after_the_last_known_one_are_unknown_not_zero():
    first, second, third, fourth = (date(2026, 1, day) for day in range(1, 5))
    chart = charts.spend_chart({first: 2.5}, first, fourth, known_until=second)
    assert (chart.series[0].values, chart.unknown_from, chart.unknown_width) == ([2.5, 0, None, None], 2, 50)
    assert charts.spend_chart({first: 2.5}, first, third).series[0].values == [2.5, 0, 0]
    assert charts.daily_chart("", {}, first, third, date.min).unknown_from == 0
    picture = Image.open(io.BytesIO(png([chart])))
    assert [picture.getpixel((x, 120)) == (255, 255, 255) for x in (520, 800)] == [True, False]


@pytest.mark.parametrize(
    ("state", "as_of", "has_fleet_spend", "expected"),
    [
        ("ok", None, False, [0, 4]),
        ("failed", NOW - 5 * DAY, False, [0, 4, 0, *[None] * 5]),
        ("stale", NOW - 5 * DAY, False, [0, 4, 0, *[None] * 5]),
        ("failed", NOW - 5 * DAY, True, [0, 4]),
    ],
)
def test_a_weekly_reports_charts_mark_what_is_unknown(state, as_of, has_fleet_spend, expected):
    weekly = report(
        "weekly",
        sources=[source("beads"), source("codex", state, as_of=as_of), source("fleet")],
        machines=[machine("laptop", "ok", has_telemetry=has_fleet_spend)],
        telemetry=Telemetry(days=[DaySpend(date=date(2026, 1, 1), cost_usd=4)]),
        trends=Trends(completed_history=[None, 3, 0, None]),
    )
    completed, spend = charts.report_charts(weekly, ["codex", "otel", "fleet"])
    assert (completed.unknown_from, spend.series[0].values) == (3, expected)


def test_a_chart_that_an_earlier_release_left_in_the_outbox_is_read():
    stored = {"title": "Spend", "labels": ["Jan 1"], "series": [{"name": "Spend", "values": [1], "style": "bar"}]}
    assert msgspec.convert(stored | {"unit": "usd", "band": None, "limit": None}, Chart).unknown_width == 0


@pytest.mark.parametrize("period", ["daily", "weekly"])
@pytest.mark.parametrize(
    ("spend", "expected"),
    [(Spend(), "unknown"), (Spend(calls=1, cost_usd=2), "unknown"), (Spend(calls=1, unpriced_calls=1), "unpriced")],
)
def test_a_month_without_dollars_is_unpriced_only_if_it_was_read(period, spend, expected):
    month = BudgetState(**dict.fromkeys(BudgetState.__struct_fields__) | {"scope": "global", "window": "monthly"})
    found = report(period, telemetry=Telemetry(spend_all=spend, month=month))
    assert f"- This month: {expected}\n" in new_renderer(ZoneInfo("UTC")).markdown(found)


def test_an_override_may_take_the_highest_of_unknown_counts(tmp_path):
    (tmp_path / "mine.md.j2").write_text("{{ [none, 2, 1]|max }} {{ [none, none]|max|default(0) }}")
    assert new_renderer(ZoneInfo("UTC"), tmp_path).fill("mine.md.j2") == "2 0\n"
