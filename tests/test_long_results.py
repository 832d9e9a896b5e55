"""`sql` prints any number of rows without holding them."""

import json
import tracemalloc

import pytest

from metrics_agent.errors import MetricsError
from metrics_agent.warehouse import user_sql
from metrics_agent.warehouse.user_sql import select_in_batches


def test_batches_join_up_in_every_format(project, monkeypatch):
    monkeypatch.setattr(user_sql, "_BATCH_ROWS", 2)

    def printed(rows, *options):
        return project.cli("sql", f"SELECT range AS n FROM range({rows})", "--no-collect", *options)

    for rows in (0, 5):
        expected = json.dumps([{"n": n} for n in range(rows)], indent=2)
        assert printed(rows, "--json", "--limit", "0").out == expected + "\n"
    assert [word for word in printed(5, "--limit", "0").out.split() if word.isdigit()] == list("01234")
    for rows, is_cut in ((4, False), (5, True)):
        done = printed(rows, "--format", "csv", "--limit", "4")
        assert (done.out.split(), "only the first 4" in done.err) == (list("n0123"), is_cut)


def test_rows_are_not_held_and_the_warehouse_is_free_while_they_are_printed(project, monkeypatch):
    monkeypatch.setattr(user_sql, "_BATCH_ROWS", 10)
    warehouse = project.agent().warehouse
    warehouse.lock_timeout_seconds = 0
    with select_in_batches(warehouse, "SELECT 1", 0), warehouse.write():
        pass
    tracemalloc.start()
    try:
        with select_in_batches(warehouse, "SELECT repeat('x', 10000) FROM range(2000)", 0) as selected:
            size = sum(len(text) for batch in selected.batches for (text,) in batch)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (size, peak < 5_000_000) == (20_000_000, True)


def test_an_endless_result_is_stopped(project, monkeypatch):
    monkeypatch.setattr(user_sql, "TIME_LIMIT_SECONDS", 0.2)
    with (
        pytest.raises(MetricsError, match="ran for more than"),
        select_in_batches(project.agent().warehouse, "FROM range(1000000000000)", 0),
    ):
        pass
