"""The agents, and one of them."""

from dataclasses import replace
from datetime import date
from typing import Any

from msgspec import structs

from metrics_agent.errors import NotFoundError
from metrics_agent.metrics.agents.activity import task_runs
from metrics_agent.metrics.agents.directory import AgentEntry, Directory
from metrics_agent.metrics.agents.performance import Performance
from metrics_agent.metrics.agents.toggles import Toggle, toggles_by_agent
from metrics_agent.metrics.agents.totals import AgentTotals, agent_totals
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.periods import DAY, Window
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.surfaces.web.console.lists import Column, Listing
from metrics_agent.surfaces.web.console.page import USUAL_DAYS, Arguments, Page, PageData, Variables
from metrics_agent.surfaces.web.console.session_lists import ask_with
from metrics_agent.views import agents as view
from metrics_agent.views.agents import AGENTS
from metrics_agent.views.parameters import PROFILE, WINDOW
from metrics_agent.views.replies import Reply
from reports.render.charts import Chart, daily_chart

# A bar for each day stops being readable, and a window may be a century.
_MOST_DAYS = 366
_PART_ROWS = 10
# The command's list has no figures, and so takes no window.
_WITH_WINDOW = replace(AGENTS, parameters=(*WINDOW, PROFILE), check=lambda values: None)

_AGENTS = (
    Column("name", "Agent"),
    *map(Column, ("title", "description", "role", "toggles_off")),
    Column("known_as", "Known as", is_minor=True),
    Column("active_tasks", "Active tasks", "number", is_minor=True),
    Column("tasks_completed", "Completed", "number", is_minor=True),
    Column("sessions", "Sessions", "number", is_minor=True),
    Column("tasks_failed", kind="number"),
    Column("sessions_failed", kind="number"),
    Column("failures", "Failures", "number"),
    Column("unpriced_calls", kind="number"),
    Column("cost_usd", "Cost", "number"),
    Column("last_active_at", "Last active", "time", is_minor=True),
)
_PENDING = (Column("id"), Column("title", "Item"), Column("kind", "State"), Column("age_hours", "Age", "number", True))
_TASKS = (Column("id", "Task"), Column("title"), Column("status", "Status"), Column("last_at", "When", "time", True))
_MODELS = (
    Column("model", "Model"),
    Column("calls", "Calls", "number", is_minor=True),
    Column("tokens", "Tokens", "number"),
    Column("cost_usd", "Cost", "number"),
)
_LEDGER = (Column("agent", "Counted for"), Column("cost_usd", "Cost", "number"))
_NAMES = (Column("name", "Name"), Column("kind", "Kind"))


def _agents(pages: PageData, arguments: Arguments) -> Variables:
    def answer(data: Dataset, window: Window) -> tuple[Reply, Variables]:
        entries = Directory(data).entries()
        totals = agent_totals(data, entries, window, arguments.get("profile"))
        toggles = toggles_by_agent(data.db, data.config.repo.key, entries)
        rows = [_row(entry, totals[entry.name], toggles[entry.name]) for entry in entries]
        rows.sort(key=lambda row: (-(row["cost_usd"] or 0), -(row["tasks_completed"] or 0)))
        reply = Reply(view.Listing(entries), sources=view.listed_sources(data))
        return reply, {"agents": Listing(_AGENTS, rows)} | _sources_read(data)

    return ask_with(pages, _WITH_WINDOW, arguments, answer)


def _row(entry: AgentEntry, totals: AgentTotals, toggles: list[Toggle]) -> dict[str, Any]:
    failures = [count for count in (totals.tasks_failed, totals.sessions_failed) if count is not None]
    return (
        structs.asdict(entry)
        | structs.asdict(totals)
        | {
            "known_as": ", ".join(dict.fromkeys(member.kind.replace("_", " ") for member in entry.known_as)),
            "role": entry.role,
            "toggles_off": ", ".join(f"{toggle.key} off" for toggle in toggles if not toggle.value),
            "failures": sum(failures) if failures else None,
        }
    )


def _one_agent(pages: PageData, arguments: Arguments) -> Variables:
    if "name" not in arguments:
        raise NotFoundError("Name an agent, as in /console/agents/coder.")

    def answer(data: Dataset, window: Window) -> tuple[Reply, Variables]:
        page, work = view.agent_page(data, Directory(data).find(arguments["name"]), window, arguments.get("profile"))
        first, last = (edge.astimezone(data.config.zone).date() for edge in (window.start, window.end))
        return Reply(page, sources=view.listed_sources(data)), {
            "volume": _volume_chart(page.metrics, first, last),
            "knows_spend": data.known(SESSION_SOURCES, window),
            "role": page.role,
            "is_role": page.is_role,
            "pending": Listing(_PENDING, page.pending_actions, _PART_ROWS),
            "tasks": Listing(_TASKS, task_runs(work), _PART_ROWS),
            "models": Listing(_MODELS, page.metrics.by_model, _PART_ROWS),
            "ledger": Listing(_LEDGER, page.metrics.in_ledger, _PART_ROWS),
            "names": Listing(_NAMES, page.known_as, _PART_ROWS),
            **_sources_read(data),
        }

    return ask_with(pages, AGENTS, arguments, answer)


def _sources_read(data: Dataset) -> Variables:
    names = {status.name for status in view.listed_sources(data)}
    return {"has_tracker": "beads" in names, "has_telemetry": bool(names - {"beads"})}


def _volume_chart(metrics: Performance, first: date, last: date) -> Chart:
    """Chart what one agent finished or began on each day."""
    title = "Tasks finished" if metrics.volume_unit == "tasks" else "Sessions begun"
    known_until = min((day.date - DAY for day in metrics.days if day.count is None), default=date.max)
    counts = {day.date: day.count for day in metrics.days}
    return daily_chart(title, counts, max(first, last - _MOST_DAYS * DAY), last, known_until)


PAGES = (
    Page("/console/agents", "agents", _agents, _WITH_WINDOW, USUAL_DAYS),
    Page("/console/agents/{name:text}", "one_agent", _one_agent, AGENTS, USUAL_DAYS),
)
