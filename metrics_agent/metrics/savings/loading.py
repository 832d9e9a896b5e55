"""Reads the sessions of a window, or a sample of them where replaying them all would be slow."""

from msgspec import Struct

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.savings.records import Call, Session, ToolUse
from metrics_agent.periods import Window
from metrics_agent.warehouse.connection import Connection, Row, scripts_beside
from metrics_agent.warehouse.loading import stage
from metrics_agent.warehouse.rebuilds import with_rebuilds

sql = scripts_beside(__file__)

# With more calls than this, a sample is replayed.
MAX_CALLS = 40_000
_SAMPLE_CALLS = 10_000
_FEWEST_SAMPLED, _MOST_SAMPLED = 100, 2_000
_CALLS = "(FROM replayed_model_calls JOIN replayed USING (runtime, session_id) WHERE called_at < $end)"
_TURNS = """SELECT number, epoch(happened_at) FROM session_events JOIN replayed USING (runtime, session_id)
            WHERE kind IN ('turn', 'interrupt') ORDER BY happened_at"""


class _Key(Struct):
    number: int
    runtime: str
    session_id: str


def load_sessions(data: Dataset, window: Window, profile: str | None, *, exact: bool) -> tuple[list[Session], bool]:
    """Return the sessions with calls in the window, and whether they are only a sample.

    Their calls before the window are included, because later calls carry what those added.
    """
    db, bounds = data.db, {"start": window.start, "end": window.end}
    chosen, threshold = _choose(db, exact, profile=profile, **bounds)
    if not chosen:
        return [], False
    sessions = [
        Session(row["runtime"], row["is_subagent"], row["cwd"], max(1, threshold / row["size"])) for row in chosen
    ]
    stage(db, "replayed", [_Key(number, row["runtime"], row["session_id"]) for number, row in enumerate(chosen)])
    db.run(sql("replayed_rows"))
    for row in db.execute(sql("calls").format(calls=with_rebuilds(_CALLS)), **bounds).fetchall():
        sessions[row[0]].calls.append(Call(*row[1:]))
    for row in db.execute(sql("tools"), **bounds).fetchall():
        sessions[row[0]].tools.append(ToolUse(*row[1:]))
    for number, moment in db.execute(_TURNS).fetchall():
        sessions[number].turns.append(moment)
    return [session for session in sessions if session.calls and session.calls[-1].is_in_window], threshold > 0


def _choose(db: Connection, exact: bool, **values: object) -> tuple[list[Row], float]:
    """Return the sessions to replay, and the priority of the first that is left out, or 0 if none is."""
    ranked = f"{sql('sessions')} ORDER BY priority DESC, runtime, session_id"
    if exact or (db.value(f"SELECT sum(api_calls) FROM ({sql('sessions')})", **values) or 0) <= MAX_CALLS:
        return db.rows(ranked, **values), 0
    rows, calls = db.rows(f"{ranked} LIMIT {_MOST_SAMPLED + 1}", **values), 0
    for count, row in enumerate(rows):
        calls += row["api_calls"]
        if count == _MOST_SAMPLED or (calls > _SAMPLE_CALLS and count >= _FEWEST_SAMPLED):
            return rows[:count], row["priority"]
    return rows, 0
