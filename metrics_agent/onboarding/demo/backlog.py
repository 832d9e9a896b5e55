"""Invents the titles of the sample's routine tasks, and the ids that `bd` might give them."""

import random
import string
from typing import NamedTuple

# Each part of the shop, by its folder.
_PARTS = {
    "cart": "the cart API",
    "checkout": "checkout",
    "orders": "order search",
    "invoices": "invoice export",
    "tax": "the tax service",
    "stock": "stock sync",
    "refunds": "the refund flow",
    "coupons": "the coupon engine",
    "addresses": "address lookup",
    "shipping": "the shipping client",
    "admin": "the admin order list",
    "reviews": "review import",
}
# The type of issue, the agent that does such work, and its title.
_WORK = (
    ("bug", "coder-agent", "Fix a race in {} when two requests share a cart"),
    ("bug", "coder-agent", "Stop {} from timing out on orders with 100+ lines"),
    ("bug", "coder-agent", "Fix rounding of JPY amounts in {}"),
    ("bug", "coder-agent", "Return 404, not 500, for a deleted product in {}"),
    ("feature", "coder-agent", "Add idempotency keys to {}"),
    ("feature", "coder-agent", "Support a second warehouse in {}"),
    ("feature", "coder-agent", "Rate-limit {} for each API key"),
    ("task", "coder-agent", "Remove N+1 queries from {}"),
    ("task", "coder-agent", "Move {} to the shared retry wrapper"),
    ("task", "test-writer-agent", "Add contract tests for {}"),
    ("task", "test-writer-agent", "Cover guest customers in the tests of {}"),
    ("bug", "test-writer-agent", "Fix the flaky midnight test of {}"),
    ("chore", "test-writer-agent", "Replace fixtures with factories in {}"),
    ("chore", "docs-agent", "Write a runbook for {}"),
    ("chore", "docs-agent", "Document the error codes of {}"),
    ("task", "migration-agent", "Backfill tenant_id for {}"),
    ("task", "migration-agent", "Store times in UTC in {}"),
    ("task", "migration-agent", "Archive rows older than two years in {}"),
)


class Work(NamedTuple):
    id: str
    title: str
    issue_type: str
    agent: str
    folder: str


def invent_backlog(rng: random.Random) -> list[Work]:
    """Return every kind of work on every part, shuffled."""
    pairs = [(work, folder) for work in _WORK for folder in _PARTS]
    rng.shuffle(pairs)
    digits = string.digits + string.ascii_lowercase
    ids = ("".join(digits[number // 36**place % 36] for place in range(4)) for number in rng.sample(range(36**4), 999))
    # A digit in the middle keeps an id from spelling a word.
    usable = (f"shop-{each}" for each in ids if not each[1:3].isalpha())
    return [
        Work(next(usable), title.format(_PARTS[folder]), issue_type, agent, folder)
        for (issue_type, agent, title), folder in pairs
    ]
