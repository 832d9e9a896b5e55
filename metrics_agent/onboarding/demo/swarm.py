"""Invents the sample swarm's five weeks of tasks, each with the times at which it changes."""

import random
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import product

from metrics_agent.periods import DAY, HOUR

DAYS = 35
# Its agent runs the same failing tests for hours.
RUNAWAY = "shop-22"
# Its agent committed a first part, and then stopped.
STALLED = "shop-21"
_MINUTE = timedelta(minutes=1)
# Agent, share of the work, usual minutes for a task.
_AGENTS = (("coder-agent", 5, 55), ("test-writer-agent", 3, 30), ("docs-agent", 1, 15), ("migration-agent", 2, 80))
_VERBS = (
    "Add retries to",
    "Validate input in",
    "Speed up",
    "Add tests for",
    "Log errors in",
    "Simplify",
    "Paginate",
    "Cache",
    "Document",
    "Fix rounding in",
    "Add metrics to",
    "Localise",
    "Rate-limit",
    "Remove dead code from",
)
_PARTS = (
    "the cart API",
    "checkout",
    "order search",
    "invoice export",
    "the tax service",
    "stock sync",
    "refunds",
    "the coupon engine",
    "address lookup",
    "the order feed",
    "shipping quotes",
    "the admin list",
    "gift cards",
    "price rules",
    "the wish list",
    "returns",
    "review import",
    "the sitemap job",
    "login",
    "receipts",
)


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

    @property
    def branch(self) -> str:
        return f"{'agent' if self.agent == 'docs-agent' else 'claude'}/{self.id}"

    @property
    def subject(self) -> str:
        """The subject of the task's commit."""
        return f"{self.title} ({self.id})"


def invent_tasks(end: datetime) -> list[SampleTask]:
    """Return the sample's tasks, ending at `end`. They are the same on every run."""
    rng = random.Random(7)
    titles = [f"{verb} {part}" for verb, part in product(_VERBS, _PARTS)]
    rng.shuffle(titles)
    tasks = _notable_tasks(end)
    for day in range(DAYS, -1, -1):
        for _ in range(rng.randint(3, 5) + (DAYS - day) // 10):
            created_at = end - day * DAY - rng.uniform(2, 24) * HOUR
            tasks.append(_routine_task(rng, f"shop-{100 + len(tasks)}", titles.pop(), created_at, end))
    return tasks


def _routine_task(rng: random.Random, task_id: str, title: str, created_at: datetime, end: datetime) -> SampleTask:
    task = SampleTask(
        task_id, title, created_at, rng.choice(["task", "task", "bug", "feature"]), rng.choice([1, 2, 2, 3])
    )
    roll = rng.random()
    if roll < 0.04:
        task.priority = 3
        return task  # nobody ever picks it up
    if roll < 0.09:
        task.closed_at, task.close_reason = created_at + rng.uniform(1, 20) * HOUR, "Duplicate of an older task"
        return task
    task.agent, _, minutes = rng.choices(_AGENTS, [share for _, share, _ in _AGENTS])[0]
    task.started_at = created_at + rng.lognormvariate(0.5, 0.9) * HOUR
    task.closed_at = task.started_at + minutes * rng.lognormvariate(0, 0.5) * _MINUTE
    is_struggling = task.agent == "migration-agent" and end - created_at < 14 * DAY
    if rng.random() < (0.35 if is_struggling else 0.02):
        task.close_reason = "Failed: the tests still fail after three attempts"
    else:
        task.close_reason = "Done and merged"
        task.labels_on_close = ["review:approved", f"review:iteration-{rng.choices([1, 2, 3], [7, 2, 1])[0]}"]
    return task


def _notable_tasks(end: datetime) -> list[SampleTask]:
    """Return the tasks that reports should flag: a decision that blocks a chain, a stalled claim, a runaway, a security bug."""

    def ago(hours: float) -> datetime:
        return end - hours * HOUR

    payments, search = "shop-1", "shop-2"
    chain = (
        "Store payment tokens",
        "Charge saved cards",
        "Handle 3-D Secure",
        "Retry failed charges",
        "Send payment receipts",
        "Reconcile payouts",
    )
    return [
        SampleTask(payments, "Payments v2", ago(600), "epic", 1),
        SampleTask(search, "Faster product search", ago(500), "epic"),
        SampleTask(
            "shop-10",
            "Choose the payment provider",
            ago(260),
            priority=1,
            agent="coder-agent",
            started_at=ago(50),
            waiting_from=ago(30),
            parent=payments,
        ),
        *(
            SampleTask(
                f"shop-{11 + step}",
                title,
                ago(255),
                "feature",
                blocked_by=[f"shop-{10 if step < 3 else 8 + step}"],
                parent=payments,
            )
            for step, title in enumerate(chain)
        ),
        SampleTask(
            "shop-20",
            "Approve dropping the legacy orders table",
            ago(70),
            agent="migration-agent",
            started_at=ago(12),
            waiting_from=ago(6),
        ),
        SampleTask(
            STALLED, "Rebuild the search index", ago(220), agent="migration-agent", started_at=ago(200), parent=search
        ),
        SampleTask(RUNAWAY, "Add a payment sandbox", ago(20), agent="coder-agent", started_at=ago(5), parent=payments),
        SampleTask("shop-23", "Escape HTML in product reviews", ago(190), "bug", 1, labels=["security:high"]),
    ]
