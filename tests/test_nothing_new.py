"""Work that is skipped when nothing has changed, and is never skipped when something has."""

import os

import jinja2
import pytest

import templates
from collectors.beads import collector
from metrics_agent.ingest import unchanged
from metrics_agent.warehouse import engines, loading, planning
from reports.render.compiled import CompiledTemplates
from tests.support.project import ago, issue, lines


@pytest.fixture
def work(monkeypatch):
    """The trackers that were parsed and the batches that were stored, with every file old enough to be trusted."""
    done = []
    for module, name in ((collector, "read"), (loading, "store")):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given, name=name, real=real: done.append(name) or real(*given))
    monkeypatch.setattr(unchanged, "_TICK_NS", 0)
    monkeypatch.setattr(unchanged, "_SLOW_TICK_NS", 0)
    return done


def test_a_tracker_is_read_again_only_when_the_result_may_differ(project, work, monkeypatch):
    def collect():
        work.clear()
        (attempt,) = project.agent().collect("beads")
        assert (attempt.outcome, attempt.skipped) == ("ok", 1)
        return [*work, attempt.changes]

    path = project.track(issue("t-1"), issue("t-2"), "not JSON")
    assert collect() == ["read", "store", 2]
    assert collect() == [0]
    assert project.rows("SELECT count(*) FROM collections WHERE source = 'beads'") == [(2,)]

    # The same size and the same time of modification.
    before = path.stat()
    path.write_text(path.read_text().replace("Title of t-1", "Other of t-1"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert collect() == ["read", "store", 1]

    path.touch()
    assert collect() == ["read", 0]

    moved = {"field": "status", "new_value": "in_progress"}
    project.write(
        ".beads/interactions.jsonl", lines([{"issue_id": "t-2", "created_at": "2026-01-06T10:00:00Z", "extra": moved}])
    )
    assert collect() == ["read", "store", 1]

    project.configure(beads={"dropped_reasons": ["^Parked"]})
    assert collect() == ["read", 0]

    project.advance(days=1)
    assert collect() == ["read", "store", 0]

    # An issue dated in the future becomes the newest once its time has come.
    project.track(issue("t-1", updated_at=ago(days=-9)), "not JSON")
    assert (collect(), collect()) == (["read", "store", 2], ["read", 0])

    project.track(issue("t-1"), "not JSON")
    assert collect() == ["read", "store", 1]
    # A file that was only just written may be written again without its times changing.
    monkeypatch.setattr(unchanged, "_TICK_NS", 10**12)
    assert collect() == ["read", 0]


@pytest.mark.parametrize(("small_rows", "is_light"), [(10**6, True), (0, False)])
def test_only_a_small_warehouse_is_planned_lightly_and_only_for_metrics(project, monkeypatch, small_rows, is_light):
    monkeypatch.setattr(planning, "_SMALL_ROWS", small_rows)
    # A new engine with the product's optimisers, in place of the suite's.
    monkeypatch.delitem(engines._SETTINGS, "disabled_optimizers")
    monkeypatch.setattr(engines, "_idle", {})
    monkeypatch.setattr(engines, "_started_early", [])
    agent, query = project.agent(), "SELECT contains(current_setting('disabled_optimizers'), 'join_filter_pushdown')"
    with agent.dataset() as data:
        assert data.db.value(query) is is_light
    with agent.warehouse.write() as db:
        assert db.value(query) is False


def test_our_templates_are_compiled_once_and_a_bad_cache_does_no_harm(tmp_path):
    def compilations(folder, loaded_from=templates.FOLDER):
        """Load a template as a new process would, and return how many were compiled."""
        loader, compiled = jinja2.FileSystemLoader(loaded_from), []
        environment = jinja2.Environment(loader=loader, bytecode_cache=CompiledTemplates("html", folder))
        # An empty template stands in for each, since ours need our filters.
        environment.compile = lambda *_: compiled.append(1) or jinja2.Environment().compile("")
        environment.get_template("page.html.j2")
        return len(compiled)

    cache = tmp_path / "cache"
    assert (compilations(cache), compilations(cache)) == (1, 0)
    (file,) = cache.iterdir()
    file.write_bytes(file.read_bytes()[:20])
    assert (compilations(cache), compilations(cache)) == (1, 0)
    assert compilations(file / "cannot be made") == 1
    (tmp_path / "page.html.j2").write_text("A user's own")
    assert (compilations(cache, tmp_path), compilations(cache, tmp_path), list(cache.iterdir())) == (1, 1, [file])
