"""What a window's spend was for, and how that ended."""

from metrics_agent.metrics.ledger.attribution import Attribution
from metrics_agent.metrics.ledger.splits import agent_totals, flows, listed_sessions
from metrics_agent.metrics.ledger.workers import Kind
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.surfaces.web.console import work
from metrics_agent.surfaces.web.console.flow_chart import flow_chart
from metrics_agent.surfaces.web.console.lists import Column, Listing
from metrics_agent.surfaces.web.console.page import USUAL_DAYS, Arguments, Page, PageData, Variables
from metrics_agent.views.ledger import LEDGER, ledger_reply
from reports.model.ledger import Ledger
from reports.render.selection import is_mostly_tasks

# The page has many lists, so each is short.
_ROWS = 10
_EPICS = (
    Column("id", "Epic"),
    Column("title"),
    Column("tasks", "Tasks", "number"),
    Column("abandoned_usd", "Abandoned", "number", is_minor=True, value=lambda epic: epic.by_outcome.abandoned),
    work.COST,
    work.UNPRICED,
)
_BY_TASKS = (
    Column("tasks_shipped", "Shipped", "number", value=lambda worker: worker.per_shipped_task.n),
    Column("usd_per_shipped_task", "Per task", "number", value=lambda worker: worker.per_shipped_task.cost_usd),
)
_BY_DOLLARS = (Column("shipped_usd", "Shipped", "number"), Column("abandoned_usd", "Abandoned", "number"))
_LINES = (
    Column("lines_landed", "Landed", "number"),
    Column("lines_alive", "Alive", "number", is_minor=True),
    Column("alive_percent", "Share", "number"),
    Column("usd_per_hundred_lines", "Per 100 alive", "number"),
)


def _ledger(pages: PageData, arguments: Arguments) -> Variables:
    with pages.agent.dataset(needs=SESSION_SOURCES) as data:
        window = pages.window(arguments)
        attribution = Attribution(data, window, arguments.get("profile"), outcome=arguments.get("outcome"))
        reply = ledger_reply(attribution, 0)
        # Unattributed spend has no task or commit, so only its sessions lead on.
        sessions = listed_sessions(attribution) if attribution.outcome and reply.body.total_tokens else []
        return {
            **work.cut_result(reply, arguments),
            **work.about(data, window),
            **_lists(reply.body),
            "sessions": Listing(work.SESSION_COSTS, sessions, _ROWS),
            **(_picture(attribution) if reply.body.total_tokens else {}),
        }


def _picture(attribution: Attribution) -> Variables:
    """Return the flows from agents, or from models where one agent spent everything."""
    kind: Kind = "agent"
    found = flows(attribution, kind)
    if len({flow.name for flow in found}) == 1:
        kind = "model"
        found = flows(attribution, kind)
    return {"flow": flow_chart(found), "flow_kind": kind, "agent_totals": agent_totals(attribution)}


def _lists(ledger: Ledger) -> dict[str, Listing]:
    measures = (work.COST, *(_BY_TASKS if is_mostly_tasks(ledger) else _BY_DOLLARS), work.UNPRICED)
    lists = {
        "tasks": Listing(work.TASK_COSTS, ledger.tasks, _ROWS),
        "epics": Listing(_EPICS, ledger.epics, _ROWS),
        "pulls": Listing(work.PULL_COSTS, ledger.prs, _ROWS),
        "commits": Listing(work.COMMIT_COSTS, ledger.commits, _ROWS),
    }
    for kind, workers in (("agent", ledger.agents), ("model", ledger.models)):
        name = Column("name", kind.capitalize())
        judged = [row for row in getattr(ledger.survival, f"by_{kind}", ()) if row.lines_landed]
        lists[f"{kind}s"] = Listing((name, *measures), workers, _ROWS)
        lists[f"{kind}_lines"] = Listing((name, *_LINES), judged if len(judged) > 1 else [], _ROWS)
    return lists


PAGES = (Page("/console/ledger", "ledger", _ledger, LEDGER, USUAL_DAYS),)
