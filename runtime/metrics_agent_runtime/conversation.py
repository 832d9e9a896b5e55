"""What is remembered of a conversation, so that each request begins as the one before it did."""

from dataclasses import dataclass, field, replace

from metrics_agent_runtime.intents import CHAT
from metrics_agent_runtime.planner import Plan
from metrics_agent_runtime.policy import Policy, Signals
from metrics_agent_runtime.prompt_cache import Segment
from metrics_agent_runtime.registry import Registry
from metrics_agent_runtime.router import Route
from metrics_agent_runtime.search_tool import Answer
from metrics_agent_runtime.shapes import Call

# A user's message: its digest, and how many like it came before.
Anchor = tuple[int, int]
_CHANGES_TOPIC = 0.7
_SURELY_CHAT = 0.85


@dataclass(frozen=True)
class Decided:
    """Made once for each of the user's messages, and kept through the tool calls that follow."""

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
    signals: Signals | None = None
    decided: Decided | None = None
    mode: Route | None = None
    mode_confirmed_at: float = 0
    last_at: float | None = None
    tools: set[str] = field(default_factory=set)
    tools_chosen_for: Decided | None = None
    sends_all_tools: bool = False
    registry: Registry | None = None
    # By the call, and how many like it came before: some servers give every call the same id.
    answers: dict[tuple[Call, int], Answer] = field(default_factory=dict)
    # What was put before each message: memories, skills and guidance.
    notes: dict[Anchor, list[str]] = field(default_factory=dict)
    kept_from: Anchor | None = None
    shortened: set[int] = field(default_factory=set)  # the results' hashes
    # The digests of the messages that those cuts were made on.
    cut_history: list[int] = field(default_factory=list)
    token_budget: int = 0
    last_sent: list[Segment] = field(default_factory=list)
    requests: int = 0
    tool_changes: int = 0

    def hold_mode(self, route: Route, now: float, mode_seconds: float) -> tuple[Route, float]:
        """The route to follow, and how firmly it is locked. "Yes, do that" says nothing by itself, and keeps the mode."""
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
