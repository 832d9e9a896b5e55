"""Applies the runaway rule to the stored sessions."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import groupby
from typing import NamedTuple

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend import runaway_rule as rule
from metrics_agent.metrics.spend.runaway_rule import Runaway, Step
from metrics_agent.metrics.spend.session_ids import SessionKey, is_among
from metrics_agent.periods import HOUR, Window
from metrics_agent.warehouse.connection import scripts_beside
from reports.render import words

sql = scripts_beside(__file__)


class RunawaySession(NamedTuple):
    """A session with the loops that ran away in it or in its subagents."""

    runtime: str
    session_id: str
    loops: list[Runaway]
    # The whole session's, with its subagents'.
    usd: float
    # True if some calls have no price, so that the dollars rest on `assumed_usd`.
    is_assumed: bool

    @property
    def worst(self) -> Runaway:
        return max(self.loops, key=lambda loop: loop.usd)

    @property
    def quiet_at(self) -> datetime:
        return datetime.fromtimestamp(max(loop.quiet_at for loop in self.loops), UTC)

    @property
    def evidence(self) -> str:
        return f"{self.worst.evidence}, with no progress for {duration(self.worst)}"


def duration(loop: Runaway) -> str:
    minutes = max(round((loop.last_at - loop.since) / 60), 1)
    return f"{minutes} min" if minutes < 120 else words.hours(minutes / 60)


def running_away(data: Dataset) -> list[RunawaySession]:
    """Return the sessions that are running away now, each with only the loops that are still going."""
    return data.require(_going_at, data.now)


def _going_at(data: Dataset, now: datetime) -> list[RunawaySession]:
    return [
        session._replace(loops=loops)
        for session in runaway_sessions(data, Window(now - HOUR, now))
        if (loops := [loop for loop in session.loops if not loop.is_over and loop.quiet_at > now.timestamp()])
    ]


def runaway_sessions(data: Dataset, window: Window, among: str | None = None) -> list[RunawaySession]:
    """Return those of the sessions active in the window that have run away at any time."""
    return [
        RunawaySession(*key, loops, sum(step.usd for step in steps), is_assumed)
        for key, steps, is_assumed in suspects(data, window, among)
        if (loops := rule.find_runaways(steps))
    ]


def suspects(data: Dataset, window: Window, among: str | None = None) -> Iterator[tuple[SessionKey, list[Step], bool]]:
    """Yield each session that spent enough to be judged, with its steps and whether any call is unpriced.

    `among` is a query for the only runtimes and ids to consider.
    """
    chosen = is_among(among) if among else "true"
    # Planning the long query takes longer than finding that nothing was spent.
    if not data.db.value(
        f"""SELECT sum(cost_usd) >= $least OR sum(unpriced_calls) > 0 FROM session_facts
            WHERE coalesce(parent_session_id, session_id) IN (
                SELECT coalesce(parent_session_id, session_id) FROM session_facts
                WHERE last_at >= $start AND started_at <= $end AND {chosen}
            )""",
        least=rule.LEAST_USD,
        start=window.start,
        end=window.end,
    ):
        return
    least = {"least_calls": rule.COSTLY_CALLS, "least_usd": rule.LEAST_USD}
    data.db.run(sql("runaway_candidates").replace("{chosen}", chosen), start=window.start, end=window.end, **least)
    if not data.db.value("SELECT count(*) FROM runaway_candidates"):
        return
    rows = data.db.execute(
        sql("runaway_steps"),
        now=data.now,
        **least,
        input_usd=rule.assumed_usd(1, 0, 0, 0),
        output_usd=rule.assumed_usd(0, 1, 0, 0),
        read_usd=rule.assumed_usd(0, 0, 1, 0),
        write_usd=rule.assumed_usd(0, 0, 0, 1),
    ).fetchall()
    for key, group in groupby(rows, key=lambda row: (row[0], row[1])):
        own = list(group)
        yield key, [Step(*row[3:]) for row in own], any(row[2] for row in own)


def runaway_table(data: Dataset, window: Window, among: str | None) -> None:
    """Create the table `runaways`, which the smell reads, for the sessions active in the window."""
    found = runaway_sessions(data, window, among)
    data.db.execute(
        """CREATE OR REPLACE TEMP TABLE runaways AS
           SELECT unnest($runtimes::VARCHAR[]) AS runtime, unnest($ids::VARCHAR[]) AS session_id,
               unnest($dollars::DOUBLE[]) AS runaway_usd, unnest($evidence::VARCHAR[]) AS runaway_evidence""",
        runtimes=[session.runtime for session in found],
        ids=[session.session_id for session in found],
        dollars=[None if session.is_assumed else _spent_in_loops(session) for session in found],
        evidence=[session.evidence for session in found],
    )


def _spent_in_loops(session: RunawaySession) -> float:
    """Return the loops' dollars. The session's own loops include what its subagents spent meanwhile."""
    own = sum(loop.usd for loop in session.loops if not loop.agent)
    return max(own, sum(loop.usd for loop in session.loops) - own)
