"""Sorting, filtering and paging, which must agree between lists in memory and lists in the database."""

from functools import partial
from urllib.parse import parse_qsl, urlsplit

import duckdb
import pytest

from metrics_agent.errors import ConfigError
from metrics_agent.metrics.paging import page_of
from metrics_agent.surfaces.web.console.addresses import Addresses
from metrics_agent.surfaces.web.console.lists import Column, Listing
from metrics_agent.surfaces.web.console.scope import Scope
from metrics_agent.warehouse.connection import Connection

ROWS = [("a", "Fix the cart", 3.0), ("b", "fix 100% of it", None), ("c", None, 9.5), ("d", "Cart's page", 1.0)]
COLUMNS = (Column("id", "Id"), Column("title", "Title"), Column("cost_usd", "Cost", "number"))


@pytest.fixture(params=["memory", "database"])
def tasks(request):
    if request.param == "memory":
        return Listing(COLUMNS, [dict(zip(("id", "title", "cost_usd"), row, strict=True)) for row in ROWS], 3)
    db = Connection(duckdb.connect())
    db.raw.execute("CREATE TABLE tasks (id TEXT, title TEXT, cost_usd DOUBLE)")
    db.raw.executemany("INSERT INTO tasks VALUES (?, ?, ?)", ROWS)
    return Listing(COLUMNS, partial(page_of, db, "FROM tasks", "id"), 3)


def query_of(address):
    return dict(parse_qsl(urlsplit(address).query))


def shown(listing, address):
    return listing.shown("t", Addresses(Scope(days=30, profile="a b"), "/page", query_of(address)))


@pytest.mark.parametrize(
    ("query", "ids", "total"),
    [
        ("", "abc", 4),
        ("t.page=2", "d", 4),
        ("t.page=9", "d", 4),
        ("t.sort=-cost_usd", "cad", 4),
        ("t.sort=cost_usd", "dac", 4),
        ("t.sort=cost_usd&t.page=2", "b", 4),
        ("t.sort=title", "dba", 4),
        ("t.find=CART", "ad", 2),
        ("t.find=cart+fix", "a", 1),
        ("t.find=%25", "b", 1),
        ("t.find='", "d", 1),
        ("t.find=none", "", 0),
    ],
)
def test_the_address_chooses_the_rows(tasks, query, ids, total):
    page = shown(tasks, f"?{query}")
    assert ("".join(row["id"] for row in page.rows), page.total, bool(page)) == (ids, total, True)


def test_each_link_keeps_the_rest_of_the_address(tasks):
    scope = {"days": "30", "profile": "a b", "other.page": "3"}
    by_cost = shown(tasks, shown(tasks, "?other.page=3&t.page=2").sorted_by(COLUMNS[2]))
    assert query_of(by_cost.next) == scope | {"t.sort": "-cost_usd", "t.page": "2"}
    assert query_of(by_cost.sorted_by(COLUMNS[2])) == scope | {"t.sort": "cost_usd"}
    assert (by_cost.previous, shown(tasks, by_cost.next).next) == (None, None)


def test_a_download_has_every_page(tasks):
    table = tasks.table("t", query_of(shown(tasks, "?t.sort=-id&t.page=2").csv))
    assert [tuple(row) for row in table.rows] == ROWS[::-1]


def test_an_unknown_column_is_refused_with_the_known_ones(tasks):
    with pytest.raises(ConfigError, match="one of id, title, cost_usd"):
        shown(tasks, '?t.sort=id";DROP')
