"""The hooks' shared tally, in SQLite: many processes can use it at once, and it opens in under a millisecond."""

from __future__ import annotations

import json
import os
import sqlite3
import time
from typing import Any

from metrics_agent.guard.replies import AGENTS
from metrics_agent.guard.thread import Call

FILE_NAME = "guard.sqlite"
# Every zone's midnight is on a quarter of an hour.
QUARTER_SECONDS = 900
_LOCK_SECONDS = 3


def sql(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), "sql", f"{name}.sql")) as file:
        return file.read()


class Store:
    """Use it in a `with` block, which commits and closes it."""

    def __init__(self, state_dir: str) -> None:
        os.makedirs(state_dir, 0o700, exist_ok=True)
        self.db = sqlite3.connect(os.path.join(state_dir, FILE_NAME), _LOCK_SECONDS, isolation_level="IMMEDIATE")
        # Waiting for the disk would take most of the hook's time, and the tally can be made again.
        self.db.execute("PRAGMA synchronous = OFF")
        if not self.db.execute("PRAGMA user_version").fetchone()[0]:
            self.db.executescript(f"BEGIN IMMEDIATE; {sql('schema')} COMMIT;")

    def __enter__(self) -> Store:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if not failure:
                self.db.commit()
        finally:
            self.db.close()

    def lock(self) -> None:
        """Keep other writers out until the next commit."""
        if not self.db.in_transaction:
            self.db.execute("BEGIN IMMEDIATE")

    def note(self, kind: str, name: str) -> Any:
        row = self.db.execute("SELECT value FROM notes WHERE kind = ? AND name = ?", (kind, name)).fetchone()
        return json.loads(row[0]) if row else None

    def set_note(self, kind: str, name: str, value: Any) -> None:
        self.db.execute("REPLACE INTO notes VALUES (?, ?, ?, ?)", (kind, name, json.dumps(value), time.time()))

    def is_first(self, name: str) -> bool:
        """Return True the first time that any hook asks about this name."""
        if self.note("said", name):
            return False
        added = self.db.execute("INSERT OR IGNORE INTO notes VALUES ('said', ?, 'true', ?)", (name, time.time()))
        return added.rowcount == 1

    def use_prices(self, prices: Any) -> None:
        """Forget all dollars if they were computed from other prices."""
        if self.note("basis", "prices") != prices:
            for table in ("calls", "totals", "collected", "notes WHERE kind IN ('cursor', 'basis', 'unpriced')"):
                self.db.execute(f"DELETE FROM {table}")
            self.set_note("basis", "prices", prices)

    def add_call(self, session: str, call: Call, usd: float, task: str | None) -> None:
        """Count what is new of a call. It may have been seen before: in part, in another file, or by a collection."""
        db = self.db
        known = db.execute("SELECT session, usd, collected_usd, task FROM calls WHERE key = ?", (call.key,)).fetchone()
        if known is None:
            until = db.execute("SELECT until FROM collected WHERE thread = ?", (call.thread,)).fetchone()
            known = session, 0, usd if until and call.at <= until[0] + 1e-4 else 0, task
        owner, seen, collected, task = known[0], known[1], known[2], known[3] or task
        if usd <= seen:
            return
        row = (call.key, owner, call.thread, call.at, task, usd, collected)
        db.execute("REPLACE INTO calls VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        new = max(usd - max(seen, collected), 0)
        gains = [("session", owner, new), ("quarter", int(call.at // QUARTER_SECONDS), new)]
        self.add_totals([*gains, ("task", task, new), ("claimed", task, usd - seen)] if task else gains)

    def add_totals(self, gains: Any) -> None:
        """Add dollars, each given with its scope and its name."""
        self.db.executemany(
            "INSERT INTO totals VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET usd = usd + excluded.usd", gains
        )

    def sessions(self, prefix: str) -> list[str]:
        """Return the sessions that a hook or a collection has seen, and whose ids begin with the prefix."""
        query = """SELECT name FROM totals WHERE scope = 'session' AND name >= ?1 AND name < ?1 || char(1114111)
                   UNION SELECT name FROM notes WHERE kind = 'seen' AND name >= ?1 AND name < ?1 || char(1114111)"""
        return [name for agent in AGENTS for (name,) in self.db.execute(query, (f"{agent}:{prefix}",))]

    def session_usd(self, session: str) -> float:
        return self._usd("SELECT sum(usd) FROM totals WHERE scope = 'session' AND name = ?", session)

    def task_usd(self, task: str) -> float:
        return self._usd("SELECT max(usd) FROM totals WHERE scope IN ('task', 'claimed') AND name = ?", task)

    def usd_between(self, start: float, end: float) -> float:
        query = "SELECT sum(usd) FROM totals WHERE scope = 'quarter' AND name >= ? AND name < ?"
        return self._usd(query, int(start // QUARTER_SECONDS), int(end // QUARTER_SECONDS))

    def _usd(self, query: str, *values: object) -> float:
        return round(float(self.db.execute(query, values).fetchone()[0] or 0), 7)
