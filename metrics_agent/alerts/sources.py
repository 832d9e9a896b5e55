"""Alerts for sources that keep failing."""

from collections.abc import Iterator
from datetime import datetime

from metrics_agent.ingest.log import CollectionLog
from metrics_agent.metrics.arithmetic import hours_between
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.sources import OF_A_REPOSITORY, SOURCES
from reports.model.report import Alert
from reports.render import words

RULE = "source_failing"


def source_alerts(data: Dataset, until: datetime) -> Iterator[Alert]:
    """Yield an alert for each source that has failed several times in a row.

    It turns critical by time and not by count, since a coordinator that asks every minute also collects every minute.
    """
    db, config = data.db, data.config
    rule = config.settings.alerts.source_failing
    listed = {source.name for source in SOURCES if data.status(source.name).state != "off"} - set(
        OF_A_REPOSITORY if config.members else ()
    )
    lasts = (CollectionLog(db, config.repo.key, name).last_attempt() for name in listed)
    # The last attempts are at hand, and usually spare us a query on the whole log.
    if not rule.enabled or not any(last and (last.outcome == "failed" or last.collected_at > until) for last in lasts):
        return
    rows = db.rows(
        """WITH attempts AS (
               SELECT source, collected_at, outcome,
                   max(collected_at) FILTER (outcome <> 'failed') OVER (PARTITION BY source) AS last_success
               FROM collections WHERE repo = $repo AND collected_at <= $until
           )
           SELECT source, count(*) AS failures, min(collected_at) AS first_at, max(collected_at) AS last_at
           FROM attempts WHERE last_success IS NULL OR collected_at > last_success
           GROUP BY source HAVING failures >= $least ORDER BY source""",
        repo=config.repo.key,
        until=until,
        least=rule.min_failures,
    )
    for row in (row for row in rows if row["source"] in listed):
        hours = hours_between(row["first_at"], row["last_at"]) or 0
        yield Alert(
            id=f"{RULE}:{row['source']}",
            rule=RULE,
            severity="critical" if round(hours, 1) >= rule.critical_hours else "warning",
            value=row["failures"],
            threshold=rule.min_failures,
            message=f"The source {row['source']} has failed {words.count(row['failures'], 'time')} in a row",
        )
