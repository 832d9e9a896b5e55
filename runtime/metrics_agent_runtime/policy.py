"""Stage 3: decides how much to send. Each limit changes smoothly with its inputs, and rises with uncertainty."""

from dataclasses import dataclass

from metrics_agent_runtime.memory import LAYERS

TOOL_SHARE = 0.245
_TOKEN_BUDGETS = (16_000, 96_000)
_HISTORY_TURNS = (4, 30)


@dataclass(frozen=True)
class Budget:
    """How much history to clear. Under each, a warm cache is given up only out of savings already made."""

    # The last `spared_files` files to be read or edited are in use, and so are a few more that were edited. Each is
    # so until it has been left alone for `idle_requests`.
    spared_files: int
    idle_requests: int
    # Every result is sent whole in this many requests.
    whole_requests: int
    # A warm cache is given up only if the cut pays for itself within this many requests.
    payback_requests: int


USUAL = "usual"
BUDGETS = {
    "cautious": Budget(spared_files=6, idle_requests=30, whole_requests=6, payback_requests=12),
    USUAL: Budget(spared_files=3, idle_requests=8, whole_requests=3, payback_requests=20),
    "eager": Budget(spared_files=2, idle_requests=6, whole_requests=2, payback_requests=25),
}


@dataclass
class Signals:
    """Moving averages of a conversation's feedback, from 0 to 1.

    `pressure` is how often it went over the token budget.
    """

    tool_accuracy: float = 0.95
    pressure: float = 0.0
    stability: float = 1.0

    def observe(self, name: str, value: float) -> None:
        setattr(self, name, 0.7 * getattr(self, name) + 0.3 * value)


@dataclass(frozen=True)
class Policy:
    """The limits for one request.

    Messages beyond `token_budget` count as pressure, and a skill may take half of it. A file is in use for
    `history_depth` turns at most. `tool_share` is the fraction of tool tokens to send.
    """

    token_budget: int
    history_depth: int
    memory_layers: int
    tool_share: float


def policy(complexity: float, confidence: float, signals: Signals, tool_share: float = TOOL_SHARE) -> Policy:
    doubt = 0.4 * (1 - confidence) + 0.4 * signals.pressure + 0.2 * (1 - signals.stability)
    room = 1 - (1 - complexity) * (1 - doubt)
    least, most = _TOKEN_BUDGETS
    shallowest, deepest = _HISTORY_TURNS
    widening = 0.96 + 0.1 * room + 3 * (Signals.tool_accuracy - signals.tool_accuracy)
    return Policy(
        token_budget=round(least * (most / least) ** room),
        history_depth=round(shallowest + (deepest - shallowest) * room),
        memory_layers=1 + round((len(LAYERS) - 1) * room**0.5),
        tool_share=round(min(tool_share * widening, 1), 4),
    )
