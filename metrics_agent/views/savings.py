"""Where the money goes, and how to spend less."""

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.savings.summary import Savings, savings
from metrics_agent.periods import DAY, Window
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.views.ledger import LEDGER
from metrics_agent.views.parameters import PROFILE, WINDOW, Parameter
from metrics_agent.views.replies import Reply
from metrics_agent.views.view import View

EXACT = Parameter("exact", "Replay every session, even if there are so many that a sample would be used.", bool)


def _answer(data: Dataset, window: Window, profile: str | None, exact: bool | None) -> Reply:
    return Reply(savings(data, window, profile, exact=bool(exact)))


SAVINGS = View(
    name="savings",
    command="savings",
    title="Savings",
    summary="Where the money goes, and how to spend less",
    description="Show what the last 30 days' dollars bought, and rank the changes that would have lowered them.",
    parameters=(*WINDOW, PROFILE, EXACT),
    default_window=30 * DAY,
    answer=_answer,
    sources=LEDGER.sources,
    needs=SESSION_SOURCES,
    reply_types=(Savings,),
    template="savings.md.j2",
    table="actions",
    examples={"What to change, and what it would save": "savings", "The same for one week": "savings --days 7"},
)
VIEWS = (SAVINGS,)
