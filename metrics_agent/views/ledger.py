"""Spend by commit, task and outcome, or all that one task has cost."""

from typing import Any, get_args

from msgspec import structs

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.ledger.attribution import Attribution
from metrics_agent.metrics.ledger.calls import Calls, Line, latest_calls, lines
from metrics_agent.metrics.ledger.story import Story, ledger_of_task, narrow_to_task
from metrics_agent.metrics.ledger.summary import summarise
from metrics_agent.periods import WEEK, requested_window
from metrics_agent.sources import SESSION_SOURCES, SOURCES
from metrics_agent.views.parameters import LIMIT, PROFILE, WINDOW, Parameter
from metrics_agent.views.replies import Reply, coverage
from metrics_agent.views.tables import table_of
from metrics_agent.views.view import View
from reports.model.ledger import Ledger, Outcome

_SOURCES = (*SESSION_SOURCES, *(source for source in SOURCES if source.name in ("beads", "git", "github")))


class LedgerWithTask(Ledger, kw_only=True):
    # Null unless one task or epic was asked for.
    task: Story | None
    # The outcome to which the lists are narrowed, if any.
    outcome: Outcome | None


class TaskReply(Reply):
    def variables(self) -> dict[str, Any]:
        """Return the variables, with all evidence in `evidence`. Users' templates may fail on a kind that 0.1.0 lacked."""
        variables = super().variables()
        task = variables["result"]["task"]
        evidence = task["evidence"]
        task["evidence"] = [each for each in evidence if each["evidence"] not in ("turn", "subject")]
        return variables | {"evidence": evidence}


def _attribution(
    data: Dataset,
    task_id: str | None,
    days: float | None,
    since: str | None,
    until: str | None,
    profile: str | None,
    outcome: Outcome | None,
) -> Attribution:
    window = requested_window(data.now, data.config.zone, WEEK, days, since, until)
    whole = Attribution(data, window, profile, outcome=outcome)
    return whole if task_id is None else narrow_to_task(whole, task_id, is_whole=days is None and since is None)


def _ledger(data: Dataset, calls: bool | None, limit: int, **scope: Any) -> Reply:
    return ledger_reply(_attribution(data, **scope), limit, calls=bool(calls), typed_id=scope["task_id"])


def ledger_reply(attribution: Attribution, limit: int, *, calls: bool = False, typed_id: str | None = None) -> Reply:
    """Return the ledger of the attribution's window or task, or with `calls` its latest model calls."""
    data = attribution.data
    about: dict[str, Any] = {
        "coverage": coverage(data, attribution.window, attribution.profile),
        "sources": [status for status in data.statuses(_SOURCES) if status.state != "off"],
    }
    if calls:
        return Reply(latest_calls(attribution, limit), "ledger_calls.md.j2", **about)
    about["make_table"] = lambda: table_of(Line, lines(attribution, limit))
    if attribution.task is None:
        found = summarise(attribution, limit)
        return Reply(LedgerWithTask(**structs.asdict(found), task=None, outcome=attribution.outcome), **about)
    found, task = ledger_of_task(attribution, attribution.task, limit)
    body = LedgerWithTask(**structs.asdict(found), task=task, outcome=attribution.outcome)
    return TaskReply(body, "ledger_task.md.j2", f"The cost of {typed_id}", **about)


LEDGER = View(
    name="ledger",
    command="ledger",
    title="Ledger",
    summary="A week's spend by task and outcome",
    description="Show spend by commit, task, epic, pull request and outcome, for the last 7 days unless told otherwise.\n\n"
    "With TASK_ID, show all that one task or epic has cost, with its timeline, sessions and evidence.",
    parameters=(
        Parameter("task_id", "A task, an epic or a ticket.", is_positional=True),
        *WINDOW,
        PROFILE,
        LIMIT,
        Parameter("outcome", "List only what has this outcome.", choices=get_args(Outcome)),
        Parameter("calls", "List each model call, with its commit, task and evidence.", bool),
    ),
    answer=_ledger,
    sources=_SOURCES,
    needs=SESSION_SOURCES,
    reply_types=(LedgerWithTask, Calls),
    template="ledger.md.j2",
    table="calls",
    examples={
        "Where the last month's money went": "ledger --days 30",
        "What never landed": "ledger --days 90 --outcome abandoned",
        "All that one task has cost": "ledger shop-12",
    },
)
VIEWS = (LEDGER,)
