"""One task or epic, over its whole life. With only a tracker, it has everything but costs."""

from dataclasses import replace

from metrics_agent.errors import NotFoundError
from metrics_agent.metrics.ledger.attribution import Attribution
from metrics_agent.metrics.ledger.pulls import pulls_of_task
from metrics_agent.metrics.ledger.splits import by_profile
from metrics_agent.metrics.ledger.story import narrow_to_task
from metrics_agent.metrics.ledger.task_record import TaskRecord, task_record
from metrics_agent.surfaces.web.console import work
from metrics_agent.surfaces.web.console.lists import Column, Listing
from metrics_agent.surfaces.web.console.page import Arguments, Page, PageData, Variables
from metrics_agent.views.ledger import LEDGER, LedgerWithTask, ledger_reply
from reports.model.ledger import Cost

_RELATED = (Column("id", "Task"), Column("title"), Column("status", "Status"))
_CHILDREN = (*_RELATED, Column("agent", "Agent", is_minor=True))
_FINDINGS = (
    Column("smell", "Smell"),
    Column("detail"),
    Column("session_id", "Session"),
    Column("doubt"),
    Column("at_stake_usd", "At stake", "number"),
)


def _task(pages: PageData, arguments: Arguments) -> Variables:
    if not arguments.get("task_id", "").strip():
        raise NotFoundError("Name a task, as in /console/ledger/shop-12.")
    with work.open_dataset(pages) as data:
        whole = Attribution(data, pages.window({}), arguments.get("profile"))
        attribution = narrow_to_task(whole, arguments["task_id"], is_whole=True)
        task = attribution.task
        assert task is not None
        reply, record = ledger_reply(attribution, 0), task_record(attribution, task)
        about = work.about(data, attribution.window)
        return {
            **work.cut_result(reply, arguments),
            **about,
            **_spend_lists(reply.body, record),
            **_related_lists(record, with_costs=about["knows_spend"]),
            "record": record,
            "tracker_id": task.id,
            "task_repository": task.repository.repo.name if task.repository.group else None,
            "pulls": Listing(work.PULL_COSTS, pulls_of_task(attribution, task)),
            # This comes last, since it attributes the calls anew.
            "other_profiles": _other_profiles(attribution),
        }


def _spend_lists(ledger: LedgerWithTask, record: TaskRecord | None) -> dict[str, Listing]:
    story = ledger.task
    assert story is not None
    # The list of children shows their spend already.
    shown = {story.id, *(other.id for other in (record.related if record else ()) if other.relation == "child")}
    return {
        "tasks": Listing(work.TASK_COSTS, ledger.tasks if any(task.id not in shown for task in ledger.tasks) else []),
        "timeline": Listing(work.TIMELINE, story.timeline),
        "sessions": Listing(work.SESSION_COSTS, story.sessions),
        "commits": Listing(work.COMMIT_COSTS, ledger.commits),
        "smells": Listing(_FINDINGS, story.smells),
    }


def _related_lists(record: TaskRecord | None, *, with_costs: bool) -> Variables:
    related = {
        relation: [other for other in (record.related if record else ()) if other.relation == relation]
        for relation in ("parent", "child", "blocker", "dependent")
    }
    return {
        "parents": related["parent"],
        "children": Listing((*_CHILDREN, work.COST) if with_costs else _CHILDREN, related["child"]),
        "blockers": Listing(_RELATED, related["blocker"]),
        "dependents": Listing(_RELATED, related["dependent"]),
    }


def _other_profiles(attribution: Attribution) -> dict[str | None, Cost]:
    """Return the task's cost in each profile but the chosen one."""
    if attribution.profile is None:
        return {}
    costs = by_profile(replace(attribution, profile=None))
    return {profile: spent for profile, spent in costs.items() if profile != attribution.profile}


PAGES = (Page("/console/ledger/{task_id:text}", "task", _task, LEDGER),)
