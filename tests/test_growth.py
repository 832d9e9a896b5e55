"""The steps that keep unusual shapes of data linear give the answers of the plain way. `benchmarks/axes.py` times them."""

import shutil
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from benchmarks import axes, axes_shapes
from benchmarks.axes_shapes import Shape, Trial
from metrics_agent.metrics.ledger.epics import roll_up
from metrics_agent.metrics.tasks.dependencies import DependencyGraph, RootBlocker, reachable
from metrics_agent.warehouse.archive import Archive, add_reports
from reports.delivery import files
from tests.support.project import ago, closed

IDS = "abcdefg"
PAIRS = st.lists(st.tuples(st.sampled_from(IDS), st.sampled_from(IDS)), max_size=8)


@given(PAIRS, PAIRS)
def test_to_wait_for_children_is_to_be_blocked_by_each(parents, waits):
    def answers(edges):
        graph = DependencyGraph(IDS, [(*pair, "parent-child") for pair in parents] + edges, all_levels=True)
        counts = "a".__ne__
        blockers = [list(graph.blockers_of(issue)) for issue in IDS]
        return blockers, graph.root_blockers(counts), graph.held_up_by(IDS, counts), graph.cycle(), graph.out_of_reach()

    each = [(issue, child, "blocks") for issue, target in waits for child, parent in parents if parent == target]
    assert answers([(*pair, "waits-for") for pair in waits]) == answers(each)


def test_thousands_wait_for_thousands_of_children():
    edges = [(f"c{n}", "epic", "parent-child") for n in range(3000)]
    edges += [(f"w{n}", "epic", "waits-for") for n in range(3000)]
    graph = DependencyGraph(dict.fromkeys(edge[0] for edge in edges), edges, all_levels=True)
    assert graph.root_blockers(lambda _: True)[0] == RootBlocker("c0", frees=0, holds_up=3000)


@given(PAIRS)
def test_a_task_counts_once_for_each_ancestor_with_several_parents_and_cycles(edges):
    parents = {task: [parent for child, parent in edges if child == task] for task in IDS}
    assert roll_up({task: {task: 1} for task in IDS}, parents) == {
        top: {task: 1 for task in IDS if task == top or top in reachable([task], parents.get)} for top in IDS
    }


@pytest.mark.parametrize(
    "prepare", [axes_shapes.claims_of_one_task, axes_shapes.pulls_from_one_branch, axes_shapes.reopened_issues]
)
def test_shapes_get_their_right_answers(tmp_path, prepare):
    trial = prepare(tmp_path, 6)
    assert trial.figures(trial.work()) == trial.expected


def test_the_benchmark_fails_for_quadratic_growth_and_for_a_wrong_answer(tmp_path, monkeypatch):
    def verdicts(seconds, expected):
        spent = []
        monkeypatch.setattr(axes, "_cpu_seconds", lambda: sum(spent))
        shape = Shape("shape", lambda _, size: Trial(lambda: spent.append(seconds(size)), str, expected), 1000)
        return [result.verdict for result in axes.measure(shape, tmp_path)]

    assert verdicts(lambda size: 5000 + size, "None") == ["met"]
    assert verdicts(lambda size: 5000 + size**2 / 1000, "None") == ["REGRESSION"]
    assert verdicts(lambda size: 5000 + size, "other") == ["met", "REGRESSION"]


def test_storing_a_report_leaves_the_older_ones_in_place(project):
    project.collect(closed("a", 5))
    agent = project.agent()
    report = agent.report(collect=False)
    with agent.warehouse.write() as db:
        add_reports(
            db,
            """SELECT 'shop' AS repo, 'daily' AS period, day::VARCHAR AS period_key, TIMESTAMP '2020-01-01' AS instant,
                   'live' AS origin, repeat(md5(period_key), 200) AS body FROM range(130) AS days (day)""",
        )
    blocks = "SELECT block_id FROM pragma_storage_info('report_rows') WHERE column_name = 'body' AND row_group_id = 0"
    before = project.rows(blocks)
    for summary in ("first", "second"):
        with agent.warehouse.write() as db:
            Archive(db, "shop").save(structs.replace(report, summary=summary, origin="live"))
    assert project.rows(blocks) == before != []
    assert project.rows("SELECT count(*), count(body) FROM reports") == [(131, 131)]
    with agent.warehouse.read() as db:
        assert Archive(db, "shop").live_before("daily", report.timestamp + timedelta(days=1)).summary == "second"


def test_a_backfill_writes_an_agents_file_once_and_mends_it_when_run_again(project, monkeypatch):
    project.track(*(closed(f"t{day}", 5 + 24 * day, created_at=ago(days=5), assignee="coder") for day in range(2)))
    written, write = [], files.write_atomically
    monkeypatch.setattr(files, "write_atomically", lambda path, text: (written.append(path.name), write(path, text)))
    monkeypatch.setattr("metrics_agent.jobs.backfill._PERIODS_PER_BATCH", 1)
    project.cli("backfill", "--days", "2")
    lines = (project.history / "agents/coder.jsonl").read_text()
    assert (written.count("coder.jsonl"), lines.count('"daily"')) == (1, 2)

    shutil.rmtree(project.history / "agents")
    monkeypatch.setattr(files.History, "has_live_report", lambda *_: True)
    project.cli("backfill", "--days", "2")
    assert (project.history / "agents/coder.jsonl").read_text() == lines
