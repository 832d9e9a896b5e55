"""What the pages of tasks, commits and pull requests share: their dataset, and their lists' columns."""

from collections.abc import Iterator, Mapping, Sequence, Sized
from contextlib import ExitStack, contextmanager
from typing import Any

from metrics_agent.digest.format_warnings import with_lower_bounds
from metrics_agent.errors import ConfigError, MetricsError
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.periods import Window
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.surfaces.web.console.lists import Column
from metrics_agent.surfaces.web.console.page import Arguments, PageData, Variables
from metrics_agent.views.ledger import LEDGER
from metrics_agent.views.parameters import LIMIT
from metrics_agent.views.replies import Reply, coverage
from metrics_agent.views.view import naming_failed_sources


def field(row: Any, key: str) -> Any:
    return Column(key).of(row)


def joined(key: str, heading: str = "", *, is_minor: bool = True) -> Column:
    """Return a column for a list of words, which are searched and downloaded as one text."""
    return Column(key, heading, is_minor=is_minor, value=lambda row: ", ".join(field(row, key)) or None)


# A row to which no call is attributed has no cost, which is not to say that it was free.
COST = Column("cost_usd", "Cost", "number", value=lambda row: field(row, "cost_usd") if field(row, "calls") else None)
TOKENS = Column("tokens", "Tokens", "number", is_minor=True, value=lambda row: field(row, "tokens") or None)
UNPRICED = Column("unpriced_calls", kind="number")

TASK_COSTS = (
    Column("id", "Task"),
    Column("title"),
    Column("outcome", "Outcome"),
    Column("agent", "Agent", is_minor=True),
    joined("evidence", "Evidence"),
    TOKENS,
    COST,
    UNPRICED,
)
COMMIT_COSTS = (
    Column("sha"),
    Column("subject", "Commit"),
    Column("outcome", "Outcome"),
    joined("tasks", "Tasks"),
    joined("evidence", "Evidence"),
    TOKENS,
    COST,
    UNPRICED,
)
PULL_COSTS = (
    Column("repository"),
    Column("number", kind="number"),
    Column("title", "Pull request", value=lambda row: f"#{field(row, 'number')} {field(row, 'title') or ''}".strip()),
    Column("state", "State"),
    joined("tasks", "Tasks"),
    COST,
    UNPRICED,
)
SESSION_COSTS = (
    Column("session_id"),
    Column("name", "Session"),
    Column("first_at", "First call", "time", is_minor=True),
    joined("models", "Model"),
    joined("evidence", "Evidence"),
    TOKENS,
    COST,
    UNPRICED,
)
TASK_SHARES = (Column("id", "Task"), Column("title"), COST, UNPRICED)
TIMELINE = (Column("at", "When", "time"), Column("event", "Event"), Column("detail"))


@contextmanager
def open_dataset(pages: PageData) -> Iterator[Dataset]:
    """Open the warehouse with current prices. Without agents' logs it opens all the same, and only costs are unknown."""
    with ExitStack() as stack:
        try:
            data = stack.enter_context(pages.agent.dataset(needs=SESSION_SOURCES))
        except MetricsError:
            data = stack.enter_context(pages.agent.dataset())
        with naming_failed_sources(data, LEDGER.sources or ()):
            yield data


def about(data: Dataset, window: Window | None = None) -> Variables:
    """Return the variables that say how fresh the sources are, and whether spend is known."""
    sources = [status for status in data.statuses(LEDGER.sources or ()) if status.state != "off"]
    return {
        "sources": with_lower_bounds(data, sources, window) if window else sources,
        "window": coverage(data, window, None).window if window else None,
        "reads_sessions": bool(data.statuses(SESSION_SOURCES)),
        "knows_spend": data.known_until(SESSION_SOURCES) is not None,
    }


def cut_result(reply: Reply, arguments: Arguments) -> Variables:
    """Return the reply's variables with its lists cut to the limit, for users' templates, which page nothing."""
    variables, limit = reply.variables(), arguments.get("limit", LIMIT.default) or None
    result = variables["result"]
    result |= {name: result[name][:limit] for name in ("tasks", "epics", "prs", "commits", "agents", "models")}
    if task := result["task"]:
        task |= {name: task[name][:limit] for name in ("sessions", "smells")}
    return variables


def chosen_status(arguments: Arguments, statuses: Sequence[str]) -> str:
    """Return the status that the address asks for, by default `all`."""
    status: str = arguments.get("status", "all")
    if status not in statuses:
        raise ConfigError(f"status is one of {', '.join(statuses)}, not {status!r}.")
    return status


def counts(groups: Mapping[str, Sized]) -> dict[str, int]:
    return {status: len(rows) for status, rows in groups.items()}
