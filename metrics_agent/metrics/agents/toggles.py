"""The settings that can be switched for one agent, and the agents that have one off."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from msgspec import Struct, structs

from metrics_agent.metrics.agents.directory import AgentEntry
from metrics_agent.metrics.agents.names import configured_name, role
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.tasks.tracker import task_history
from metrics_agent.periods import Window
from metrics_agent.warehouse.connection import Connection


class Toggle(Struct, frozen=True):
    key: str
    description: str
    value: bool = True
    default: bool = True
    applies: Literal["next run"] = "next run"
    # The agent's role, if the toggle is off for all of that.
    off_for_role: str | None = None


ALERTS = Toggle("alerts", "Its blocked, waiting and failed tasks, and its budgets, count towards alerts")
DIGEST = Toggle("digest", "The daily digest names its tasks and sessions. Totals always include them")
TOGGLES = (ALERTS, DIGEST)


def toggles_of(db: Connection, repo: str, agent: AgentEntry) -> list[Toggle]:
    return toggles_by_agent(db, repo, [agent])[agent.name]


def toggles_by_agent(db: Connection, repo: str, agents: Sequence[AgentEntry]) -> dict[str, list[Toggle]]:
    """Return each agent's toggles as they take effect. One that is off for a role is off for all its members."""
    off = set(db.execute("SELECT agent, key FROM agent_toggles WHERE repo = $repo AND NOT is_on", repo=repo).fetchall())

    def effective(agent: AgentEntry, toggle: Toggle) -> Toggle:
        by_role = agent.role if (agent.role, toggle.key) in off else None
        return structs.replace(toggle, value=not by_role and (agent.name, toggle.key) not in off, off_for_role=by_role)

    return {agent.name: [effective(agent, toggle) for toggle in TOGGLES] for agent in agents}


def set_toggle(db: Connection, repo: str, agent: str, key: str, is_on: bool, now: datetime) -> None:
    db.execute(
        "DELETE FROM agent_toggles WHERE repo = $repo AND agent = $agent AND key = $key",
        repo=repo,
        agent=agent,
        key=key,
    )
    db.insert("agent_toggles", repo=repo, agent=agent, key=key, is_on=is_on, changed_at=now)


@dataclass(frozen=True)
class LeftOut:
    """The agents that have one toggle off. `names` includes their profiles, cron jobs and runtimes."""

    names: frozenset[str] = frozenset()
    tasks: frozenset[str] = frozenset()
    completed: int = 0
    failed: int = 0


def left_out(data: Dataset, toggle: Toggle, window: Window) -> LeftOut:
    """Return the agents that have this toggle off, with their tasks and what those add to the window's counts."""
    db, config = data.db, data.config
    query = "SELECT list(agent) FROM agent_toggles WHERE repo = $repo AND key = $key AND NOT is_on"
    if not (names := db.value(query, repo=(config.group or config).repo.key, key=toggle.key)):
        return LeftOut()
    data.require(task_history)
    spenders = db.value(
        "SELECT list(DISTINCT name) FROM (SELECT unnest([profile, cron_job_id, runtime]) AS name FROM session_facts)"
    )
    aliased = [name for name in spenders or () if name and configured_name(name, config.settings.agents) in names]
    found = db.totals(
        """WITH own AS (
               SELECT id FROM versions WHERE is_last_known AND (
                   list_contains($names, agent) OR list_contains($assignees::VARCHAR[], assignee)
                   OR list_has_any(labels, $labels::VARCHAR[])
               )
           )
           SELECT (SELECT list(id) FROM own) AS tasks,
               (SELECT count(*) FROM closures_in($start, $end) SEMI JOIN own USING (id) WHERE outcome = 'completed') AS completed,
               (SELECT count(DISTINCT id) FROM failures_in($start, $end) SEMI JOIN own USING (id)) AS failed""",
        names=names,
        assignees=_assignees_of(data, names),
        labels=_labels_of(data, names),
        start=window.start,
        end=window.end,
    )
    return LeftOut(frozenset(names + aliased), frozenset(found["tasks"] or ()), found["completed"], found["failed"])


def _assignees_of(data: Dataset, agents: list[str]) -> list[str]:
    """Return the assignees that are one of the agents: by name, by alias, or as members of a role."""
    configured = data.config.settings.agents
    assignees = data.db.value("SELECT list(DISTINCT assignee) FROM versions WHERE assignee IS NOT NULL") or ()
    return [name for name in assignees if name in agents or (configured_name(name, configured) or role(name)) in agents]


def _labels_of(data: Dataset, agents: list[str]) -> list[str]:
    """Return the labels that name one of the agents: as `agent:NAME`, or by an alias."""
    configured = data.config.settings.agents

    def agent_of(label: str) -> str | None:
        name = label.removeprefix("agent:")
        return configured_name(label, configured) or (
            configured_name(name, configured) or name if name != label else None
        )

    labels = data.db.value("SELECT list(DISTINCT label) FROM (SELECT unnest(labels) AS label FROM versions)") or ()
    return [label for label in labels if label != "agent:failed" and agent_of(label) in agents]
