"""One calendar day: why it cost what it did, its sessions, and what was completed and landed."""

from datetime import date

from metrics_agent.errors import ConfigError, NotFoundError
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.shipped.day import closed_tasks, landed_commits, merged_pulls
from metrics_agent.metrics.spend.breakdown_periods import parse_day, window_so_far
from metrics_agent.metrics.spend.drivers import LONG_PROMPT_TOKENS, explain_day
from metrics_agent.metrics.spend.selection import Selection
from metrics_agent.periods import DAY, Window
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.surfaces.web.console.lists import Column, Listing
from metrics_agent.surfaces.web.console.page import Arguments, Page, PageData, Variables
from metrics_agent.surfaces.web.console.spending import spend_list, spend_sources, spend_summary

_TASKS = (
    Column("id", "Task"),
    Column("title"),
    Column("outcome", "Outcome"),
    Column("agent", "Agent", is_minor=True),
    Column("closed_at", "Closed", "time", is_minor=True),
)
_COMMITS = (
    Column("subject", "Commit"),
    Column("sha"),
    Column("author", "Author", is_minor=True),
    Column("lines_added", "Lines added", "number"),
)
_PULLS = (Column("title", "Pull request"), Column("ref"), Column("author", "Author"))


def _day(pages: PageData, arguments: Arguments) -> Variables:
    if not (named := parse_day(arguments["day"], pages.today)):
        raise ConfigError(f"{arguments['day']!r} is not a day. Write it like 2026-01-06, yesterday or tuesday.")
    day = date.fromisoformat(named)
    if day > pages.today:
        raise NotFoundError(f"{day} has not begun.")
    config = pages.agent.config
    has_telemetry = any(map(config.is_on, SESSION_SOURCES))
    shown: Variables = {
        "day": day,
        "day_before": day - DAY,
        "day_after": day + DAY,
        "is_today": day == pages.today,
        "has_telemetry": has_telemetry,
        "total": None,
    }
    # At midnight sharp, today has only just begun.
    window = window_so_far(named, pages.agent.now() + DAY.resolution, config.zone)
    # It needs no source: with logs that cannot be read, the day's work is still worth showing.
    with pages.agent.dataset() as data, data.meanwhile(_work, window) as work:
        spend = _spend(pages, data, Selection(window, arguments.get("profile"))) if has_telemetry else {}
        return shown | work.result() | spend


def _work(data: Dataset, window: Window) -> Variables:
    """Return the day's tasks, commits and pull requests. A list is None if its source cannot tell."""
    tasks, commits, pulls = closed_tasks(data, window), landed_commits(data, window), merged_pulls(data, window)
    return {
        "tasks": None if tasks is None else Listing(_TASKS, tasks),
        "completed": None if tasks is None else sum(task["outcome"] == "completed" for task in tasks),
        "has_tracker": data.status("beads").collected_at is not None,
        "commits": None if commits is None else Listing(_COMMITS, commits),
        "landed": None if commits is None else len(commits),
        "pulls": None if pulls is None else Listing(_PULLS, pulls),
    }


def _spend(pages: PageData, data: Dataset, selection: Selection) -> Variables:
    shown = spend_summary(data, selection, "model")
    has_calls = shown["total"] and shown["total"]["calls"]
    return shown | {
        "why": explain_day(data, selection.window, selection.owner) if has_calls else None,
        "long_prompt": LONG_PROMPT_TOKENS,
        "sessions": spend_list(pages, data, selection, "session"),
        "sources": spend_sources(data, selection.window),
    }


PAGES = (Page("/console/days/{day}", "day", _day, takes=("profile",)),)
