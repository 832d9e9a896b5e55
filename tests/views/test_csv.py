"""Every table is offered as CSV, the same on the command line and over HTTP."""

import csv
import io

import pytest

from metrics_agent.views.tables import Table, write_csv
from tests.views.conftest import VIEWS


def test_each_table_has_the_rows_of_its_json(swarm, surfaces):
    ask = surfaces()
    for name, view in VIEWS.items():
        arguments = {"calls": True} if name == "ledger" else {}
        replied = ask.http(name, arguments | {"format": "csv"})
        if not view.table or name == "report":
            assert (replied.status_code, "is not a table" in replied.text) == (400, True), name
            continue
        printed = ask.cli(name, {}, *(f"--{flag}" for flag in arguments), "--format", "csv").out
        assert (replied.text, replied.headers["content-type"]) == (printed, "text/csv; charset=utf-8"), name
        records = ask.http(name, arguments | {"limit": 0}).json()[view.table]
        assert [row.keys() for row in csv.DictReader(io.StringIO(printed))] == [each.keys() for each in records], name
    printed = ask.cli("report", {"month": "this"}, "--format", "csv").out
    assert ask.address("/api/report/monthly", {"month": "this", "format": "csv"})[1].split() == printed.split()
    total = ask.http("report", {"month": "this"}).json()["statement"]["totalUsd"]
    assert sum(float(row["cost_usd"]) for row in csv.DictReader(io.StringIO(printed))) == pytest.approx(total)
    assert ask.http("agents", {"name": "coder", "format": "csv"}).status_code == 400


def test_text_stays_text_in_a_spreadsheet():
    texts = ["=1+1", "+1", "-1", "@sum", "\t=1", "\r=1", " =1", "\n=1", " \r\n@a", "\xa0+1", "\ufeff=1", "\uff1d1"]
    file = io.StringIO(newline="")
    write_csv(Table(["text", "number"], [[text, -1] for text in [*texts, "a\r=1", None]]), file)
    file.seek(0)
    assert list(csv.reader(file))[1:] == [[text, "-1"] for text in [*(f"'{text}" for text in texts), "a\r=1", ""]]
