"""Stores finished reports in the warehouse, where `git clean` cannot delete them."""

from datetime import datetime

import msgspec

from metrics_agent.warehouse.connection import Connection, Row
from reports.model.report import Report

# DuckDB measures a table in rows, whatever their size. It decompresses 2,048 of them to read one, and rewrites a table
# of fewer to add one. With a row for each report, each job would do that to years of reports. So each is followed by
# empty rows, which take almost no room, and the view `reports` hides them.
_ROWS_PER_REPORT = 1024


def add_reports(db: Connection, query: str, **values: object) -> None:
    """Store the rows of a query that has the columns of `reports`."""
    db.execute(
        f"""INSERT INTO report_rows
            SELECT repo, period, period_key, instant, origin, place > 0, CASE WHEN place = 0 THEN body END
            FROM (SELECT *, unnest(range({_ROWS_PER_REPORT})) AS place FROM ({query}))""",
        **values,
    )


class Archive:
    def __init__(self, db: Connection, repo: str) -> None:
        self.db = db
        self.repo = repo

    def save(self, report: Report) -> None:
        key = {"repo": self.repo, "period": report.period, "key": report.period_key}
        self.db.execute("DELETE FROM report_rows WHERE repo = $repo AND period = $period AND period_key = $key", **key)
        add_reports(
            self.db,
            "FROM (VALUES ($repo, $period, $key, $instant, $origin, $body)) AS report (repo, period, period_key, instant, origin, body)",
            **key,
            instant=report.timestamp,
            origin=report.origin,
            body=msgspec.json.encode(report).decode(),
        )

    def get(self, period: str, key: str) -> Report | None:
        return self._latest(period, "period_key = $value", key)

    def live_before(self, period: str, instant: datetime) -> Report | None:
        return self._latest(period, "origin = 'live' AND instant < $value", instant)

    def between(self, period: str, start: datetime, end: datetime) -> list[Report]:
        rows = self.db.rows(
            "SELECT body FROM reports WHERE repo = $repo AND period = $period AND instant > $start AND instant <= $end ORDER BY instant",
            repo=self.repo,
            period=period,
            start=start,
            end=end,
        )
        return [Report.from_json(row["body"]) for row in rows]

    def listing(self, period: str, before: datetime, limit: int | None = None) -> list[Row]:
        """List the stored reports, newest first, with the status and summary that people were shown."""
        shown = "coalesce(body ->> '$.stateWhenRun.{0}', body ->> '$.{0}') AS {0}"
        return self.db.rows(
            f"""SELECT period, period_key, instant, origin, {shown.format("status")}, {shown.format("summary")}
                FROM (FROM reports WHERE repo = $repo AND period = $period AND instant < $before ORDER BY instant DESC LIMIT $limit)
                ORDER BY instant DESC""",
            repo=self.repo,
            period=period,
            before=before,
            limit=limit,
        )

    def _latest(self, period: str, condition: str, value: object) -> Report | None:
        # Its time is found first, so that no other report's body is read.
        fitting = f"FROM reports WHERE repo = $repo AND period = $period AND {condition}"
        values = {"repo": self.repo, "period": period, "value": value}
        instant = self.db.value(f"SELECT max(instant) {fitting}", **values)
        body = instant and self.db.value(f"SELECT body {fitting} AND instant = $instant", **values, instant=instant)
        return Report.from_json(body) if body else None
