"""Sends the outbox's pending messages, and the heartbeat that says they arrive. The caller holds the jobs' lock."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from collectors.common.secrets import secret
from metrics_agent.agent import Agent
from metrics_agent.config.loading import Config
from metrics_agent.ingest.failures import storable
from metrics_agent.jobs.outbox import LONGEST_ASKED_PAUSE, Outbox, OutboxEntry, OutboxKey
from metrics_agent.jobs.results import Delivery
from metrics_agent.jobs.targets import RUNAWAY, Targets, Unavailable
from reports.delivery import DeliveryError, Target

_HEARTBEAT_TIMEOUT_SECONDS = 10


def send_pending(agent: Agent, targets: Targets, *, retry_now: bool, runaways: bool = False) -> list[Delivery]:
    """Send the deliveries that are due, each from its first unsent message. `retry_now` sends the others too.

    Messages about runaways are sent apart, under the watch's lock, so that they wait for no other job.
    """
    with agent.warehouse.read() as db:
        outbox = Outbox(db, agent.config.repo.key)
        pending, superseded = outbox.pending(), outbox.superseded(agent.clock())
    deliveries, outages = [], dict[str, DeliveryError]()
    for each in pending:
        key = each.key
        if (key.period == RUNAWAY) != runaways or not (retry_now or each.is_due(agent.clock())):
            continue
        target = next((target for target in targets(agent, key.period) if target.name == key.target), None)
        if key in superseded:
            deliveries.append(drop(agent, key, "it was owed for over a week, and a newer one has followed"))
        elif target is None:
            deliveries.append(drop(agent, key, "it is no longer configured"))
        elif isinstance(target, Unavailable):
            continue  # a process that has the credential will send it
        elif error := outages.get(key.target) or _send(agent, key, target, deliveries):
            deliveries.append(Delivery.of(key, "failed", str(error)))
            if error.is_outage:
                outages[key.target] = error
    return deliveries


def drop(agent: Agent, key: OutboxKey, why: str) -> Delivery:
    with _writable_outbox(agent) as outbox:
        outbox.drop(key, why, agent.clock())
    return Delivery.of(key, "skipped", why)


def _send(agent: Agent, key: OutboxKey, target: Target, deliveries: list[Delivery]) -> DeliveryError | None:
    with agent.warehouse.read() as db:
        entries = Outbox(db, agent.config.repo.key).entries(key)
    first = entries[0].reference
    for entry in (entry for entry in entries if not entry.is_sent):
        # Write before sending: on a full disk the result could not be stored, and every retry would post again.
        with _writable_outbox(agent) as outbox:
            outbox.mark_attempt(key, entry, agent.clock())
        try:
            reference = target.send(entry.payload, first)
        except DeliveryError as error:
            _record_failure(agent, key, entry, error)
            return error
        with _writable_outbox(agent) as outbox:
            outbox.mark_sent(key, entry, reference, agent.clock())
        first = first or reference
    deliveries.append(Delivery.of(key, "sent", target.describe(key.period, key.period_key, first)))
    return None


def _record_failure(agent: Agent, key: OutboxKey, entry: OutboxEntry, error: DeliveryError) -> None:
    asked = error.retry_after_seconds
    paused_until = (
        None if asked is None else agent.clock() + timedelta(seconds=min(asked, LONGEST_ASKED_PAUSE.total_seconds()))
    )
    with _writable_outbox(agent) as outbox:
        outbox.mark_failed(key, entry, storable(str(error)), paused_until)


@contextmanager
def _writable_outbox(agent: Agent) -> Iterator[Outbox]:
    with agent.warehouse.write() as db:
        yield Outbox(db, agent.config.repo.key)


def heartbeat_url(config: Config) -> str | None:
    return secret("METRICS_AGENT_HEARTBEAT_URL") or config.settings.heartbeat_url


def send_heartbeat(config: Config) -> str | None:
    """Call the outside monitor, which raises the alarm when the calls stop. Return a warning if that fails.

    The warning leaves out the address, because whoever knows it can fake the heartbeat.
    """
    if not (url := heartbeat_url(config)):
        return None
    import httpx

    try:
        reply = httpx.get(url, timeout=_HEARTBEAT_TIMEOUT_SECONDS, follow_redirects=True)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return f"The heartbeat was not sent ({type(error).__name__}). Check the network and its address."
    return None if reply.is_success else f"The heartbeat was refused (HTTP {reply.status_code}). Check its address."
