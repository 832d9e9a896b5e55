"""The sessions that spent a budget's money."""

from typing import cast

from metrics_agent.metrics.agents.toggles import DIGEST, LeftOut, left_out
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.calls import Scope, calls_in
from metrics_agent.metrics.spend.roots import subagent_roots
from metrics_agent.metrics.spend.session_ids import SessionKey
from metrics_agent.periods import Window, midnight
from metrics_agent.warehouse.connection import scripts_beside
from reports.model.telemetry import BudgetState

sql = scripts_beside(__file__)


def top_spenders(data: Dataset, budget: BudgetState, limit: int, *, names_all: bool = False) -> dict[SessionKey, float]:
    """Return the dollars of the costliest sessions in the budget's day or month.

    Those that digests must not name are left out, unless `names_all` is set.
    """
    today = data.now.astimezone(data.config.zone).date()
    window = Window(midnight(today.replace(day=1) if budget.window == "monthly" else today, data.config.zone), data.now)
    hidden = LeftOut() if names_all else left_out(data, DIGEST, window)
    data.require(subagent_roots)
    rows = data.db.rows(
        sql("top_spenders").format(calls=calls_in(cast(Scope, budget.scope), of_one=budget.scope_id is not None)),
        start=window.start,
        end=window.end,
        scope_id=budget.scope_id,
        hidden_names=list(hidden.names),
        hidden_tasks=list(hidden.tasks),
        limit=limit,
    )
    return {(row["runtime"], row["session_id"]): row["usd"] for row in rows}
