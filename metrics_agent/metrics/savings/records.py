"""The calls that savings are computed from, as plain records."""

from msgspec import Struct


class ToolUse(Struct, gc=False):
    model_call_id: str | None
    at: float
    tool: str
    kind: str | None
    outcome: str | None
    arguments_hash: int | None
    file_hash: int | None
    argument_chars: int | None
    result_chars: int | None
    # Its result's share of the prompt's growth.
    tokens: float = 0
    # The id of the action that would have avoided it: `stop_loops` or `skip_rereads`.
    waste: str | None = None

    @property
    def is_read(self) -> bool:
        return self.file_hash is not None and self.kind != "edit" and self.outcome == "ok"


class Call(Struct, gc=False):
    """One model call. Times are in seconds, and rates in dollars per token."""

    call_id: str
    is_sidechain: bool
    is_one_prompt: bool
    model: str | None
    at: float
    is_in_window: bool
    cost_usd: float
    prompt: int
    uncached: int
    read: int
    written: int
    written_1h: int
    output: int
    output_is_partial: bool
    input_rate: float
    read_rate: float
    write_5m_rate: float
    write_1h_rate: float
    output_rate: float
    fees_usd: float
    rebuilt: int
    rebuild_cause: str | None
    rebuild_usd: float | None

    # The rest is set when the call takes its place in a conversation.
    # The tokens of the previous prompt that this one holds too, and those of them that a cache failed to serve
    # where the provider charges nothing for writing.
    carried: int = 0
    missed: int = 0
    pause: float = 0
    is_on_1h: bool = False
    write_rate: float = 0
    # Whether a person wrote something since the previous call.
    follows_turn: bool = False
    # The tools that the previous call asked for, whose results are new in this prompt, and what asking cost.
    results: tuple[ToolUse, ...] = ()
    asking_usd: float = 0
    # New tokens that came from results of unknown sizes.
    unsized: float = 0
    has_waste: bool = False


class Session(Struct):
    runtime: str
    is_subagent: bool
    folder: str | None
    # How many sessions it stands for: 1, except in a sample.
    weight: float
    calls: list[Call] = []
    tools: list[ToolUse] = []
    turns: list[float] = []


class Conversation(Struct):
    """Calls of which each carries the prompt of the one before. A compaction ends it, and begins another."""

    session: Session
    calls: list[Call]
    # The conversation whose compaction began this one.
    compacted: "Conversation | None" = None
    # The tokens of the session's first prompt that it opens with.
    prefix: int = 0
    # Of this conversation, and of those that were compacted into it.
    largest_prompt: int = 0
    has_waste: bool = False
