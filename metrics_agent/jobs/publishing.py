"""Stores a report and queues it for its targets, in one transaction, so that none is stored but never sent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from metrics_agent.agent import Agent
from metrics_agent.jobs.notices import record_posted
from metrics_agent.jobs.outbox import Outbox, OutboxKey
from metrics_agent.jobs.results import Delivery
from metrics_agent.jobs.targets import ALERT, Targets, Unavailable
from metrics_agent.warehouse.archive import Archive
from metrics_agent.warehouse.connection import Connection
from reports.delivery import Payload, Target
from reports.model.report import Report
from reports.render.renderer import TemplateError


@dataclass
class DeliveryPlan:
    """What publishing a report would queue, and what it would not."""

    to_queue: dict[OutboxKey, list[Payload]] = field(default_factory=dict)
    # What a dry run shows for the targets that would get a message.
    previews: list[Delivery] = field(default_factory=list)
    # The outcome for the other targets: skipped, already sent or failed.
    not_queued: list[Delivery] = field(default_factory=list)
    # True if the report goes to the alerts' Slack channel, so that its alerts need no message of their own.
    counts_as_alert_notice: bool = False


def plan(agent: Agent, report: Report, targets: Targets, *, resend: bool = False) -> DeliveryPlan:
    """Render the report for each target that has not received it yet. Nothing is stored."""
    found, all_targets = DeliveryPlan(), targets(agent, report.period)
    shows_alerts = report.period != "monthly"
    found.counts_as_alert_notice = shows_alerts and _slack_channel(all_targets) == _slack_channel(targets(agent, ALERT))
    keys = [OutboxKey(report.period, report.period_key, target.name) for target in all_targets]
    with agent.warehouse.read() as db:
        stored = [Outbox(db, agent.config.repo.key).entries(key) for key in keys]
    for target, key, entries in zip(all_targets, keys, stored, strict=True):
        if isinstance(target, Unavailable):
            found.not_queued.append(Delivery.of(key, "skipped", target.why))
            continue
        # A file is simply written again, since it may have been deleted.
        is_started = bool(entries) and entries[0].is_sent and not resend and target.name != "json"
        if is_started and all(entry.is_sent for entry in entries):
            found.not_queued.append(
                Delivery.of(key, "already_sent", target.describe(key.period, key.period_key, entries[0].reference))
            )
            continue
        try:
            # Once the first message is sent, the rest must match it. Until then, the newest report replaces them.
            if not is_started:
                found.to_queue[key] = target.payloads(report)
        except TemplateError as error:
            found.not_queued.append(Delivery.of(key, "failed", str(error)))
        else:
            found.previews.append(Delivery.of(key, "would_send", target.describe(key.period, key.period_key, {})))
    return found


def publish(
    agent: Agent, report: Report, planned: DeliveryPlan, also: Callable[[Connection], None] | None = None
) -> None:
    """Store the report and queue its messages. `also` runs in the same transaction."""
    repo = agent.config.repo.key
    with agent.warehouse.write() as db:
        Archive(db, repo).save(report)
        for key, payloads in planned.to_queue.items():
            Outbox(db, repo).queue(key, payloads, agent.clock())
            if key.target == "slack" and planned.counts_as_alert_notice:
                record_posted(db, repo, report.as_shown().firing, key, agent.now())
        if also:
            also(db)


def _slack_channel(targets: Sequence[Target | Unavailable]) -> str | None:
    slack = next((target for target in targets if target.name == "slack"), None)
    return None if slack is None or isinstance(slack, Unavailable) else slack.describe(ALERT, "", {})
