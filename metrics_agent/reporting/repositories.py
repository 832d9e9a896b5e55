"""A row for each of several repositories."""

from metrics_agent.alerts.repositories import alerts_of
from metrics_agent.collection.sources import OF_A_REPOSITORY
from metrics_agent.ledger.summary import RepositorySpend
from metrics_agent.metrics.figures import Figures
from metrics_agent.reporting.swarm import status, swarm_counts
from reports.model import Alert, RepositoryRow


def repository_rows(figures: Figures, alerts: list[Alert], spent: dict[str, RepositorySpend]) -> list[RepositoryRow]:
    return [
        RepositoryRow(
            name=name,
            status=status(part, alerts_of(name, alerts)),
            sources=[part.sources[source] for source in OF_A_REPOSITORY],
            swarm=swarm_counts(part),
            throughput=part.outcomes.throughput,
            spend=spent[part.repo].cost if spent else None,
            by_outcome=spent[part.repo].by_outcome if spent else None,
        )
        for name, part in figures.parts.items()
    ]
