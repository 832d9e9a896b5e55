"""One session in full, or the latest sessions."""

from datetime import timedelta
from typing import Any

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.session_detail import SERIES_STEPS, SessionDetail, session_detail
from metrics_agent.metrics.spend.session_families import LatestSessions, latest_sessions
from metrics_agent.metrics.spend.session_names import find_session
from metrics_agent.metrics.spend.session_series import in_steps
from metrics_agent.periods import WEEK, Window, requested_window
from metrics_agent.sources import SESSION_SOURCES, SOURCES
from metrics_agent.views.parameters import LIMIT, PROFILE, WINDOW, Parameter
from metrics_agent.views.replies import Reply, coverage
from metrics_agent.views.view import View

_SOURCES = (*SESSION_SOURCES, *(source for source in SOURCES if source.name in ("beads", "git", "github")))
_TABLE_STEPS = 6


class SessionReply(Reply):
    def variables(self) -> dict[str, Any]:
        """Return the variables, with the series at the sizes of a line of text and of a short table."""
        series = self.body.series
        return super().variables() | {"chart": in_steps(series, SERIES_STEPS), "steps": in_steps(series, _TABLE_STEPS)}


def _session(data: Dataset, session_id: str | None, profile: str | None, limit: int, **when: Any) -> Reply:
    sources = [status for status in data.statuses(_SOURCES) if status.state != "off"]
    if session_id is None:
        window = requested_window(data.now, data.config.zone, WEEK, when["days"], when["since"], when["until"])
        latest = latest_sessions(data, window, profile, limit)
        return Reply(latest, coverage=coverage(data, window, profile), sources=sources)
    found = session_detail(data, find_session(data, session_id), limit)
    lifetime = Window(found.started_at, found.last_at + timedelta.resolution)
    return SessionReply(found, "session.md.j2", f"Session {found.short_id}", sources=sources, spend_window=lifetime)


SESSION = View(
    name="session",
    command="session",
    title="Sessions",
    summary="The latest sessions, or one in full",
    description="List the sessions of the last 7 days, latest first.\n\n"
    "With SESSION_ID, show that whole session: its cost with subagents, context over time, cache rebuilds, tools, smells, "
    "tasks, commits, and the command that resumes it.",
    parameters=(
        Parameter("session_id", "A session's id, or a unique prefix.", is_positional=True),
        *WINDOW,
        PROFILE,
        LIMIT,
    ),
    answer=_session,
    sources=_SOURCES,
    needs=SESSION_SOURCES,
    reply_types=(LatestSessions, SessionDetail),
    template="sessions.md.j2",
    table="sessions",
    examples={"The latest sessions": "session", "One of them": "session 356f8bd1"},
)
VIEWS = (SESSION,)
