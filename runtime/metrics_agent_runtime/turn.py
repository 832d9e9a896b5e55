"""The result of trimming one request: what to send, and why."""

from dataclasses import dataclass, field
from typing import Any

from metrics_agent_runtime.planner import Plan
from metrics_agent_runtime.policy import Policy
from metrics_agent_runtime.provider_rules import Rules


@dataclass(frozen=True)
class Stage:
    """What one stage decided. `tokens` is the request's size after that stage."""

    name: str
    decision: str
    tokens: int


@dataclass
class Turn:
    """One request, ready to send. After a `failure`, and in shadow mode, `messages` and `tools` are the originals."""

    messages: Any
    tools: Any
    id: str
    session_id: str | None = None
    intent: str | None = None
    confidence: float = 0
    complexity: float | None = None
    policy: Policy | None = None
    plan: Plan | None = None
    matcher: str = "lexical"
    is_shadow: bool = False
    failure: str | None = None
    tokens_before: int | None = None
    tokens_after: int | None = None
    usd_before: float | None = None
    usd_after: float | None = None
    stages: list[Stage] = field(default_factory=list)
    # The tools that were chosen, where some were left out.
    chosen_tools: frozenset[str] | None = None
    # The whole body to send, from `Runtime.before_request`.
    request: Any = None
    # The system prompt that stands outside the messages. None is unknown.
    system: Any = None
    rules: Rules = field(default_factory=Rules)

    def explain(self) -> str:
        if self.failure:
            return f"Passed through unchanged, after {self.failure}."
        lines = [f"{stage.name:<11}{stage.tokens:>8,} tokens  {stage.decision}" for stage in self.stages]
        verb = "Shadow mode: would send" if self.is_shadow else "Sent"
        total = f"{verb} {self.tokens_after:,} of {self.tokens_before:,} tokens: ${self.usd_after:.4f} against ${self.usd_before:.4f}"
        return "\n".join([*lines, f"{total}, at cache prices."])
