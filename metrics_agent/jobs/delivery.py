"""Sends a report to a target once, picking up where an earlier attempt stopped."""

from typing import Literal

from msgspec import Struct

from metrics_agent.agent import Agent
from metrics_agent.jobs.outbox import Outbox
from metrics_agent.jobs.targets import Target, Unavailable
from metrics_agent.secrets import redact
from reports.delivery import DeliveryError
from reports.model import Report
from reports.rendering import TemplateError


class Delivery(Struct):
    target: str
    state: Literal["sent", "already_sent", "would_send", "skipped", "failed"]
    detail: str


def deliver(agent: Agent, report: Report, target: Target | Unavailable, *, resend: bool, dry_run: bool) -> Delivery:
    if isinstance(target, Unavailable):
        return Delivery(target.name, "skipped", target.why)
    outbox = Outbox(agent, report, target.name)
    entries = [] if resend else outbox.entries()
    if entries and all(entry.is_sent for entry in entries):
        return Delivery(target.name, "already_sent", target.describe(entries[0].reference))
    # Once the first part is out, the rest must match it. Until then, the freshest report is the best.
    if not (entries and entries[0].is_sent):
        try:
            payloads = target.payloads(report)
        except TemplateError as error:
            return Delivery(target.name, "failed", str(error))
        entries = [] if dry_run else outbox.replace(payloads)
    if dry_run:
        return Delivery(target.name, "would_send", target.describe({}))
    first = entries[0].reference
    for entry in (entry for entry in entries if not entry.is_sent):
        try:
            reference = target.send(entry.payload, first)
        except DeliveryError as error:
            outbox.mark_failed(entry, redact(str(error)))
            return Delivery(target.name, "failed", redact(str(error)))
        outbox.mark_sent(entry, reference)
        first = first or reference
    return Delivery(target.name, "sent", target.describe(first))
