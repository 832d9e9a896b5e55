"""The last 24 hours' report as gauges. A figure that is unknown is left out, and never 0."""

from collections.abc import Iterator
from typing import get_args

from msgspec import structs
from prometheus_client import CollectorRegistry, Gauge, generate_latest

from reports.model.report import Report, Status, Swarm

Sample = tuple[str, dict[str, str], float | None]
_HELP = {
    "status": "1 for the swarm's present verdict",
    "tasks": "Tasks by state",
    "repository_tasks": "Tasks by state in each of several repositories",
    "machine_exported_timestamp_seconds": "When each other machine last exported",
    "active_agents": "Distinct assignees of active tasks",
    "tasks_closed_last_24h": "Tasks by how they ended",
    "prs_last_24h": "Pull requests created and merged",
    "alert": "1 for each alert that is on",
    "needs_you": "Items that need a person today",
    "source_up": "1 where the source is fresh and readable",
    "source_collected_timestamp_seconds": "When the source was last read",
    "spend_last_24h_usd": "Spend in any folder, by outcome",
    "tokens_last_24h": "Tokens in any folder",
    "smells_last_24h": "Sessions with each smell",
    "budget_usd": "Each budget's limit, spend so far and projected total",
}


def exposition(report: Report) -> bytes:
    registry, gauges = CollectorRegistry(), dict[str, Gauge]()
    for name, labels, value in _samples(report):
        if value is not None:
            if name not in gauges:
                gauges[name] = Gauge(f"metrics_agent_{name}", _HELP[name], ["repository", *labels], registry=registry)
            gauges[name].labels(repository=report.repository, **labels).set(value)
    return bytes(generate_latest(registry))


def _samples(report: Report) -> Iterator[Sample]:
    swarm, throughput = report.swarm, report.throughput
    yield from (("status", {"status": status}, status == report.status) for status in get_args(Status))
    yield from _task_counts("tasks", {}, swarm)
    for row in report.repositories:
        yield from _task_counts("repository_tasks", {"name": row.name}, row.swarm)
    for machine in (machine for machine in report.machines if machine.state != "retired"):
        yield (
            "machine_exported_timestamp_seconds",
            {"id": machine.id, "name": machine.name},
            machine.exported_at.timestamp(),
        )
    yield "active_agents", {}, swarm.active_agents
    for outcome in ("completed", "dropped", "failed"):
        yield "tasks_closed_last_24h", {"outcome": outcome}, getattr(throughput, f"tasks_{outcome}")
    for event in ("created", "merged"):
        yield "prs_last_24h", {"event": event}, getattr(throughput, f"prs_{event}")
    yield from (("alert", {"id": alert.id, "severity": alert.severity}, 1) for alert in report.firing)
    yield "needs_you", {}, len(report.needs_you)
    for source in (source for source in report.sources if source.state != "off"):
        yield "source_up", {"source": source.name}, source.state == "ok"
        collected_at = source.collected_at.timestamp() if source.collected_at else None
        yield "source_collected_timestamp_seconds", {"source": source.name}, collected_at
    if report.ledger:
        yield from (
            ("spend_last_24h_usd", {"outcome": name}, usd)
            for name, usd in structs.asdict(report.ledger.by_outcome).items()
            if report.ledger.outcomes_known or name == "unattributed"
        )
        yield "tokens_last_24h", {}, report.ledger.total_tokens
    if report.telemetry:
        yield from (
            ("smells_last_24h", {"smell": name}, count) for name, count in report.telemetry.smell_counts.items()
        )
        for budget in report.telemetry.budgets:
            about = {"scope": budget.scope, "id": budget.scope_id or "", "window": budget.window}
            figures = {
                "limit": budget.limit_usd,
                "spent": budget.spent_so_far_usd,
                "projected": budget.projected_total_usd,
            }
            yield from (("budget_usd", about | {"figure": name}, usd) for name, usd in figures.items())


def _task_counts(name: str, labels: dict[str, str], swarm: Swarm) -> Iterator[Sample]:
    for state in ("active", "pending", "blocked", "stalled"):
        yield name, labels | {"state": state}, getattr(swarm, f"{state}_tasks")
    yield name, labels | {"state": "waiting_for_human"}, swarm.waiting_for_human
