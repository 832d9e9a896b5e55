"""Invents the sample swarm's five weeks of tasks, each with the times at which it changes."""

import random
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from metrics_agent.onboarding.demo.backlog import Work, invent_backlog
from metrics_agent.periods import DAY, HOUR

DAYS = 35
_PAYMENTS, _SEARCH = "shop-7hq", "shop-k2m"
# Its agent is running the same failing tests again and again.
RUNAWAY = f"{_PAYMENTS}.8"
# Its agent committed a first part, and then stopped.
STALLED = f"{_SEARCH}.1"
# Its session loses its prompt cache again and again.
CHURNING = "shop-x4d9"
_MINUTE = timedelta(minutes=1)
# From the claim to the merge.
_USUAL_MINUTES = {"coder-agent": 110, "test-writer-agent": 60, "docs-agent": 30, "migration-agent": 140}
# Each person's share of the work.
_PEOPLE = {"dev1": 4, "dev2": 3, "dev3": 2, "dev4": 1}
_EPICS = {"checkout": _PAYMENTS, "refunds": _PAYMENTS, "orders": _SEARCH, "stock": _SEARCH}
_COMMIT_TYPES = {"bug": "fix", "feature": "feat"}


@dataclass
class SampleTask:
    id: str
    title: str
    created_at: datetime
    issue_type: str = "task"
    priority: int = 2
    agent: str | None = None
    started_at: datetime | None = None
    closed_at: datetime | None = None
    close_reason: str | None = None
    waiting_from: datetime | None = None
    labels_on_close: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    blocked_by: list[str] = field(default_factory=list)
    parent: str | None = None
    # Who runs its agent, and the folder of the code that it changes.
    person: str = "dev1"
    folder: str = "payments"

    @property
    def branch(self) -> str:
        """One person names branches by the kind of work. The others leave it to the agent."""
        prefix = _COMMIT_TYPES.get(self.issue_type, "chore") if self.person == "dev3" else "claude"
        return f"{prefix}/{self.id}-{self.folder}"

    @property
    def subject(self) -> str:
        """The subject of the task's commit."""
        kind = _COMMIT_TYPES.get(self.issue_type, "chore")
        return f"{kind}({self.folder}): {self.title[0].lower()}{self.title[1:]} ({self.id})"

    @property
    def pushed_at(self) -> datetime | None:
        """When its session commits and opens a pull request. The review takes the rest of the time."""
        return self.started_at and self.started_at + ((self.closed_at or self.started_at + HOUR) - self.started_at) / 2


def invent_tasks(end: datetime) -> list[SampleTask]:
    """Return the sample's tasks, ending at `end`, which is a morning. They depend only on its day of the week."""
    rng = random.Random(7)
    backlog, tasks = invent_backlog(rng), _notable_tasks(end)
    for days_ago in range(DAYS, 0, -1):
        morning = end - days_ago * DAY
        # The last day is always a working day, so that the digest has something to tell.
        is_weekend = morning.weekday() >= 5 and days_ago > 1
        for _ in range(rng.randint(0, 1) if is_weekend else rng.randint(3, 5) + (DAYS - days_ago) // 14):
            tasks.append(_routine_task(rng, backlog.pop(), morning + rng.uniform(0, 7) * HOUR, end))
    return tasks


def _routine_task(rng: random.Random, work: Work, created_at: datetime, end: datetime) -> SampleTask:
    task = SampleTask(work.id, work.title, created_at, work.issue_type, rng.choice([1, 2, 2, 3]), folder=work.folder)
    if work.folder in _EPICS and work.agent == "coder-agent":
        task.parent = _EPICS[work.folder]
    roll = rng.random()
    if roll < 0.04:
        task.priority = 3
        return task  # nobody ever picks it up
    if roll < 0.09:
        task.closed_at, task.close_reason = created_at + rng.uniform(1, 20) * HOUR, "Duplicate of an older task"
        return task
    task.agent, task.person = work.agent, rng.choices(list(_PEOPLE), list(_PEOPLE.values()))[0]
    task.started_at = created_at + rng.lognormvariate(-0.3, 0.9) * HOUR
    task.closed_at = task.started_at + _USUAL_MINUTES[work.agent] * rng.lognormvariate(0, 0.5) * _MINUTE
    is_struggling = task.agent == "migration-agent" and end - created_at < 14 * DAY
    if rng.random() < (0.35 if is_struggling else 0.03):
        task.close_reason = "Failed: the tests still fail after three attempts"
    else:
        task.close_reason = "Done and merged"
        task.labels_on_close = ["review:approved", f"review:iteration-{rng.choices([1, 2, 3], [7, 2, 1])[0]}"]
    return task


def _notable_tasks(end: datetime) -> list[SampleTask]:
    """Return the tasks that reports should flag: a decision that blocks a chain, a stalled claim, a runaway, a security bug."""

    def ago(hours: float) -> datetime:
        return end - hours * HOUR

    chain = (
        "Store payment tokens",
        "Charge saved cards",
        "Handle 3-D Secure",
        "Retry failed charges",
        "Send payment receipts",
        "Reconcile payouts",
    )
    return [
        SampleTask(_PAYMENTS, "Payments v2", ago(900), "epic", 1),
        SampleTask(_SEARCH, "Faster product search", ago(880), "epic"),
        SampleTask(
            f"{_PAYMENTS}.1",
            "Choose the payment provider",
            ago(260),
            priority=1,
            agent="coder-agent",
            started_at=ago(43),
            waiting_from=ago(42),
            parent=_PAYMENTS,
        ),
        *(
            SampleTask(
                f"{_PAYMENTS}.{2 + step}",
                title,
                ago(255),
                "feature",
                blocked_by=[f"{_PAYMENTS}.{1 if step < 3 else step - 1}"],
                parent=_PAYMENTS,
            )
            for step, title in enumerate(chain)
        ),
        SampleTask(
            CHURNING,
            "Approve dropping the legacy orders table",
            ago(70),
            agent="migration-agent",
            started_at=ago(17),
            waiting_from=ago(16),
            person="dev3",
            folder="orders",
        ),
        SampleTask(
            STALLED,
            "Rebuild the search index",
            ago(220),
            agent="migration-agent",
            started_at=ago(200),
            parent=_SEARCH,
            person="dev4",
            folder="search",
        ),
        SampleTask(
            RUNAWAY,
            "Add a payment sandbox",
            ago(20),
            agent="coder-agent",
            started_at=ago(1.5),
            person="dev2",
            parent=_PAYMENTS,
        ),
        SampleTask("shop-9rc2", "Escape HTML in product reviews", ago(190), "bug", 1, labels=["security:high"]),
    ]
