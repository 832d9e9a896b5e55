"""The state of one conversation, kept so that each request repeats the previous one's prefix and hits the prompt cache."""

from dataclasses import dataclass, field, replace

from metrics_agent_runtime.bandit import Outcome
from metrics_agent_runtime.choices import Choice
from metrics_agent_runtime.history import Cuts
from metrics_agent_runtime.intents import CHAT
from metrics_agent_runtime.ledger import Ledger
from metrics_agent_runtime.locks import Lock
from metrics_agent_runtime.planner import Plan
from metrics_agent_runtime.policy import Policy, Signals
from metrics_agent_runtime.router import Route

# Identifies a user message: its hash, and the number of identical messages before it.
Anchor = tuple[int, int]
_CHANGES_TOPIC = 0.7
_SURELY_CHAT = 0.85


@dataclass(frozen=True)
class Decided:
    """The decisions of stages 1 to 4.

    They are made once for each user message, and reused for the tool calls that follow.
    """

    anchor: Anchor | None
    request_digest: int
    route: Route
    confidence: float
    complexity: float
    signs: dict[str, float]
    policy: Policy
    plan: Plan

    @property
    def intent(self) -> str:
        return self.route.intent


@dataclass
class Conversation:
    ledger: Ledger
    lock: Lock = field(default_factory=Lock)
    signals: Signals | None = None
    decided: Decided | None = None
    mode: Route | None = None
    mode_confirmed_at: float = 0
    choice: Choice | None = None  # of tools
    # What was put before each message: memories, skills and guidance.
    notes: dict[Anchor, list[str]] = field(default_factory=dict)
    cuts: Cuts = field(default_factory=Cuts)
    budget: str | None = None  # a name in `policy.BUDGETS`
    outcome: Outcome | None = None  # what that budget has saved so far
    first_request_id: str | None = None
    token_budget: int = 0
    model: str | None = None  # as the latest response named it
    has_bound: bool = False  # a model that binds its thinking has taken part
    requests: int = 0
    # The hash of the latest prompt, and the ids of the requests in a row that sent it.
    tries: tuple[int, tuple[str, ...]] = (0, ())

    def hold_mode(self, route: Route, now: float, mode_seconds: float) -> tuple[Route, float]:
        """Return the route to follow, and how strongly it is locked, from 0 to 1.

        A message with no clear intent, such as "Yes, do that", keeps the conversation's current intent (its mode).
        """
        mode = (
            self.mode
            if self.mode and self.mode.intent != CHAT and now - self.mode_confirmed_at <= mode_seconds
            else None
        )
        is_clear = route.method != "small_talk" and route.confidence >= (
            _SURELY_CHAT if route.intent == CHAT else _CHANGES_TOPIC
        )
        if mode and route.intent != mode.intent and not is_clear:
            return replace(mode, method="lock", rules=[]), 1 - (now - self.mode_confirmed_at) / max(mode_seconds, 1)
        self.mode, self.mode_confirmed_at = route, now
        return route, 1.0 if mode and mode.intent == route.intent else route.confidence
