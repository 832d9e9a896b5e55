"""Runs the smell detectors over sessions, and ranks their findings by the dollars at stake.

A detector that fails is reported, and the others still run.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import duckdb
from msgspec import Struct, field

from metrics_agent.metrics.arithmetic import usd
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.paging import Paging, Rows
from metrics_agent.metrics.spend import detectors
from metrics_agent.metrics.spend.detectors import Detector, SmellSeverity
from metrics_agent.metrics.spend.rebuild_causes import rebuild_causes
from metrics_agent.metrics.spend.runaways import runaway_table
from metrics_agent.metrics.spend.session_names import name_sessions
from metrics_agent.metrics.spend.sessions import FinishedSessions, limit_clause
from metrics_agent.periods import Window
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.warehouse.connection import Row
from metrics_agent.warehouse.damage import is_damage

_SEVERITIES = ("high", "medium", "warning")
# Among unpriced findings, the larger session comes first.
_RANK = """doubt IS NOT NULL, at_stake DESC NULLS LAST, cost_usd DESC NULLS LAST, api_calls DESC, started_at DESC,
           session_id, runtime, position"""
_NOTHING_FIRED = "SELECT *, '' AS smell, '' AS doubt FROM flagged"


class Finding(Struct, gc=False):
    smell: str
    severity: SmellSeverity
    session_id: str
    runtime: str
    started_at: datetime
    detail: str
    advice: str
    cost_usd: float | None
    at_stake_usd: float | None
    is_doubtful: bool
    # Why it is doubtful.
    doubt: str | None = None
    is_running: bool = False
    short_id: str | None = None
    name: str | None = None


class SmellySession(Struct, gc=False):
    session_id: str
    runtime: str
    cost_usd: float | None
    smells: list[str]
    # Smells can point to the same dollars, so this is the largest of its findings, and not their sum.
    at_stake_usd: float | None = None
    is_running: bool = False
    short_id: str | None = None
    name: str | None = None


class Smells(Struct):
    """The smells of a window's sessions. The defaults mean that the window is unknown."""

    # These three count finished sessions, doubtful findings included.
    sessions_checked: int | None = None
    sessions_flagged: int | None = None
    counts: dict[str, int | None] | None = None
    findings: list[Finding] = field(default_factory=list)
    by_session: list[SmellySession] = field(default_factory=list)
    failed_detectors: dict[str, str] = field(default_factory=dict)
    running_checked: int | None = None
    running_flagged: int | None = None
    # Only the smells that some running session has.
    running_counts: dict[str, int] | None = None
    # The findings of finished and running sessions that are believed, and those that are not.
    finding_count: int | None = None
    doubtful_count: int | None = None


def smells(data: Dataset, window: Window, profile: str | None, limit: int, among: str | None = None) -> Smells:
    """Find the smells of the window's sessions. `among` is a query for the only runtimes and ids to consider."""
    if not data.known(SESSION_SOURCES, window):
        return Smells()
    return SmellSearch(FinishedSessions(data, window, profile, among=among, include_running=True)).summary(limit)


@dataclass
class _Check:
    """A detector with its settings."""

    detector: Detector
    settings: Any
    severity: SmellSeverity
    count: int = 0

    @property
    def query(self) -> str:
        """SQL for those of the `flagged` sessions in which it fires."""
        detector = self.detector
        doubts = "".join(f"CASE WHEN {sql} THEN '{reason}' END, " for reason, sql in detector.doubts.items())
        return detectors.fill(
            f"""SELECT runtime, session_id, started_at, api_calls, cost_usd, is_running, '{detector.name}' AS smell,
                    {detectors.DETECTORS.index(detector)} AS position, round({detector.at_stake}, 6) AS at_stake,
                    coalesce({doubts} NULL::VARCHAR) AS doubt
                FROM flagged WHERE {detector.condition}""",
            self.settings,
        )


def _fired(checks: Collection[_Check]) -> str:
    """Return SQL for the checks' findings. The sessions are read once, and only those with a finding once for each."""
    fires = " OR ".join(f"({detectors.fill(each.detector.condition, each.settings)})" for each in checks) or "false"
    findings = " UNION ALL ".join(check.query for check in checks) or _NOTHING_FIRED
    return f", flagged AS MATERIALIZED (FROM finished LEFT JOIN runaways USING (runtime, session_id) WHERE {fires}) {findings}"


class SmellSearch:
    """Runs the detectors, and leaves their findings in the table `fired` until the next search."""

    def __init__(self, sessions: FinishedSessions) -> None:
        self.sessions = sessions
        settings = sessions.data.config.settings.telemetry.smells
        runaway_table(sessions.data, sessions.window, sessions.among)
        self.failed: dict[str, str] = {}
        self.checks = {
            detector.name: _Check(detector, own, detector.severity)
            for detector in detectors.DETECTORS
            if (own := getattr(settings, detector.name)).enabled
        }
        try:
            self.totals = self._count()
        except duckdb.Error:
            self.checks = {name: check for name, check in self.checks.items() if self._works(check)}
            self.totals = self._count()
        for name, check in self.checks.items():
            check.count = (self.totals["counts"] or {}).get(name, 0)
        errors = self.checks.get("high_error_rate")
        if errors and errors.count / max(self.totals["checked"], 1) > settings.high_error_rate.high_share:
            errors.severity = "high"

    def counts(self) -> dict[str, int | None]:
        """Return the number of finished sessions with each smell, the gravest first."""
        return {name: self.checks[name].count for name in self._gravest_first()} | dict.fromkeys(self.failed)

    def running_counts(self) -> dict[str, int]:
        """Return the number of running sessions with each smell that any of them has, the gravest first."""
        counts = self.totals["running_counts"] or {}
        return {name: counts[name] for name in self._gravest_first() if name in counts}

    def _gravest_first(self) -> list[str]:
        return sorted(self.checks, key=lambda name: (_SEVERITIES.index(self.checks[name].severity), name))

    def summary(self, limit: int) -> Smells:
        """Return the counts and the ranked lists. `limit` cuts the lists. With 0 they have all, doubtful findings last."""
        chosen = "SELECT * FROM fired WHERE doubt IS NULL" if limit else "SELECT * FROM fired"
        findings, by_session = self._findings(chosen, limit), self._by_session(chosen, limit)
        name_sessions(self.sessions.data, [*findings, *by_session])
        return self.with_lists(findings, by_session)

    def worst_sessions(self, limit: int) -> list[SmellySession]:
        """Return the first sessions of `by_session`, without their names."""
        return self._by_session("SELECT * FROM fired WHERE doubt IS NULL", limit)

    def with_lists(self, findings: list[Finding], by_session: list[SmellySession]) -> Smells:
        """Return the counts, with these lists."""
        totals = self.totals
        return Smells(
            sessions_checked=totals["checked"],
            sessions_flagged=totals["flagged"],
            counts=self.counts(),
            findings=findings,
            by_session=by_session,
            failed_detectors=self.failed,
            running_checked=totals["running_checked"],
            running_flagged=totals["running_flagged"],
            running_counts=self.running_counts(),
            finding_count=totals["believed"],
            doubtful_count=totals["doubtful"],
        )

    def page(self, paging: Paging) -> Rows:
        """Return some of the findings: by the dollars at stake and doubtful ones last, unless they are sorted otherwise."""
        query = """SELECT finished.*, runaway_evidence, smell, position, at_stake, at_stake AS at_stake_usd, doubt
                   FROM fired JOIN finished USING (runtime, session_id) LEFT JOIN runaways USING (runtime, session_id)"""
        total = self.totals["believed"] + self.totals["doubtful"]
        findings = self._described(self.sessions.page(query, _RANK, paging).rows) if total else []
        name_sessions(self.sessions.data, findings)
        return Rows(findings, total)

    def costliest(self, limit: int) -> list[Finding]:
        """Return a report's findings: the first of each session with the most at stake, and none in doubt."""
        first_of_each = f"""SELECT * FROM fired WHERE doubt IS NULL
                            QUALIFY row_number() OVER (PARTITION BY runtime, session_id ORDER BY smell <> 'runaway', {_RANK}) = 1"""
        findings = self._findings(first_of_each, limit) if limit else []
        name_sessions(self.sessions.data, findings)
        return findings

    def _count(self) -> Row:
        self.sessions.create("fired", _fired(self.checks.values()))
        (totals,) = self.sessions.rows(
            """SELECT * FROM (SELECT count(*) FILTER (NOT is_running) AS checked, count(*) FILTER (is_running) AS running_checked
                     FROM finished),
                    (SELECT count(DISTINCT (runtime, session_id)) FILTER (NOT is_running) AS flagged,
                            count(DISTINCT (runtime, session_id)) FILTER (is_running) AS running_flagged,
                            count(*) - count(doubt) AS believed, count(doubt) AS doubtful,
                            histogram(smell) FILTER (NOT is_running) AS counts,
                            histogram(smell) FILTER (is_running) AS running_counts
                     FROM fired)"""
        )
        return totals

    def _works(self, check: _Check) -> bool:
        """Return whether the check's query runs. If not, record its error."""
        try:
            self.sessions.create("fired", _fired([check]))
        except duckdb.Error as error:
            if is_damage(error):
                raise
            self.failed[check.detector.name] = str(error).splitlines()[0]
        return check.detector.name not in self.failed

    def _findings(self, chosen: str, limit: int) -> list[Finding]:
        if not self.totals["believed"] + self.totals["doubtful"]:
            return []
        rows = self.sessions.rows(
            f"""SELECT finished.*, runaway_evidence, smell, at_stake, doubt
                FROM (SELECT runtime, session_id, smell, position, at_stake, doubt
                      FROM ({chosen}) ORDER BY {_RANK} {limit_clause(limit)})
                JOIN finished USING (runtime, session_id) LEFT JOIN runaways USING (runtime, session_id) ORDER BY {_RANK}"""
        )
        return self._described(rows)

    def _described(self, rows: Sequence[Row]) -> list[Finding]:
        churned = {(row["runtime"], row["session_id"]): row for row in rows if row["smell"] == "cache_churn"}
        for session, causes in rebuild_causes(self.sessions.data, list(churned)).items():
            churned[session]["rebuild_causes"] = causes
        return [finding for row in rows if (finding := self._finding(row))]

    def _finding(self, row: Row) -> Finding | None:
        check = self.checks[row["smell"]]
        try:
            detail, advice = check.detector.describe(row, check.settings)
        except (LookupError, TypeError, ArithmeticError) as error:
            self.failed[row["smell"]] = repr(error)
            return None
        return Finding(
            smell=row["smell"],
            severity=check.severity,
            session_id=row["session_id"],
            runtime=row["runtime"],
            started_at=row["started_at"],
            detail=detail,
            advice=advice,
            cost_usd=usd(row["cost_usd"]),
            at_stake_usd=usd(row["at_stake"]),
            is_doubtful=row["doubt"] is not None,
            doubt=row["doubt"],
            is_running=row["is_running"],
        )

    def _by_session(self, chosen: str, limit: int) -> list[SmellySession]:
        if not self.totals["believed"] + self.totals["doubtful"]:
            return []
        rows = self.sessions.rows(
            f"""SELECT session_id, runtime, round(cost_usd, 6) AS cost_usd, is_running, bit_or(1 << position) AS smells,
                    max(at_stake) FILTER (doubt IS NULL) AS at_stake_usd
                FROM ({chosen}) GROUP BY session_id, runtime, cost_usd, is_running
                ORDER BY bool_and(doubt IS NOT NULL), at_stake_usd DESC NULLS LAST, cost_usd DESC NULLS LAST, session_id, runtime
                {limit_clause(limit)}"""
        )
        names = [detector.name for detector in detectors.DETECTORS]
        for row in rows:
            row["smells"] = [name for position, name in enumerate(names) if row["smells"] >> position & 1]
        return [SmellySession(**row) for row in rows]
