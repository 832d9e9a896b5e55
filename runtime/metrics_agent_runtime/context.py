"""A request parsed into exchanges and tools. The compiler's passes edit it, and it is then rendered for sending."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import accumulate, takewhile
from typing import Any

from metrics_agent_runtime import cache_marks, offer, shapes
from metrics_agent_runtime.conversation import Anchor
from metrics_agent_runtime.offer import Offer
from metrics_agent_runtime.prompt_cache import Prompt, Segment
from metrics_agent_runtime.provider_rules import Rules
from metrics_agent_runtime.registry import Registry
from metrics_agent_runtime.shapes import Message
from metrics_agent_runtime.shapes.fields import items

# A prompt's segments before its first message: the tools and the system prompt.
OPENING = 2
# Anthropic looks for a cache entry in this many blocks, back from a mark.
_LOOKBACK_BLOCKS = 20


@dataclass
class Exchange:
    """One user message and all the messages that answer it.

    A tool call and its result are always in the same exchange.
    """

    anchor: Anchor | None
    messages: list[Message]
    note: Message | None = None
    turn: int = 0  # counted from 1

    @property
    def with_note(self) -> list[Message]:
        return [self.note, *self.messages] if self.note else self.messages

    @property
    def tokens(self) -> int:
        return sum(message.tokens for message in self.messages) + (self.note.tokens if self.note else 0)


@dataclass
class Context:
    exchanges: list[Exchange]
    raw_tools: list[Any]
    registry: Registry
    offer: Offer
    # The tools that the model can call without a search.
    sent_tools: set[str] = field(default_factory=set)
    offers_search: bool = False
    # The skills that are in the answers to searches.
    found_skills: set[str] = field(default_factory=set)
    rules: Rules = field(default_factory=Rules)
    # The model's name and the system prompt that stands outside the messages, as far as they are known.
    system: Segment = (0, 0)
    # A cache mark that this request alone adds, and the place of the message that gets it.
    added_mark: tuple[int, Any] | None = None

    @property
    def messages(self) -> Iterator[Message]:
        for exchange in self.exchanges:
            yield from exchange.with_note

    @property
    def opening(self) -> "Context":
        """Return the context as it was at the conversation's first request."""
        exchanges = []
        for exchange in self.exchanges:
            asked = list(takewhile(lambda message: message.role != "assistant", exchange.messages))
            exchanges.append(Exchange(exchange.anchor, asked))
            if len(asked) < len(exchange.messages) and exchange.anchor:
                break
        return replace(self, exchanges=exchanges)

    @property
    def anchor(self) -> Anchor | None:
        return self.exchanges[-1].anchor if self.exchanges else None

    @property
    def request(self) -> str:
        """Return the text of the user's latest message."""
        return next(self.requests(), "")

    def requests(self) -> Iterator[str]:
        """Yield what the user wrote, newest first."""
        for exchange in reversed(self.exchanges):
            for message in reversed(exchange.messages):
                if message.spoken and (message is exchange.messages[0] or not message.attachments):
                    yield message.spoken

    @property
    def message_tokens(self) -> int:
        return sum(exchange.tokens for exchange in self.exchanges)

    @property
    def tokens(self) -> int:
        return self.offer.segment[1] + self.system[1] + self.message_tokens

    def segments(self) -> list[Segment]:
        return [self.offer.segment, *((message.digest, message.tokens) for message in self.messages)]

    def prompt(self, added_tokens: Mapping[int, int] | None = None) -> Prompt:
        """Return the request as the cache sees it. `added_tokens` corrects the size of messages, by their place."""
        tools, *messages = self.segments()
        for place, added in (added_tokens or {}).items():
            messages[place] = messages[place][0], messages[place][1] + added
        leading = sum(1 for _ in takewhile(lambda message: message.is_system, self.messages))
        lookback = self.added_mark[0] if self.added_mark else len(messages) - self._within_lookback()
        return Prompt([tools, self.system, *messages], head=OPENING + leading, lookback=OPENING + lookback)

    def _within_lookback(self) -> int:
        """Return how many of the last messages lie within the reach of a cache mark on the last block."""
        latest = list(self.messages)[:-_LOOKBACK_BLOCKS:-1]
        blocks = (
            max(len(items(shapes.get(each.raw, "content"))), bool(each.text) + len(each.calls), 1) for each in latest
        )
        return sum(total < _LOOKBACK_BLOCKS for total in accumulate(blocks))

    def render(self) -> tuple[list[Any], list[Any]]:
        """Return the messages and tools to send."""
        messages = [message.raw for message in self.messages]
        if self.added_mark:
            place, mark = self.added_mark
            messages[place] = cache_marks.with_mark(messages[place], mark)
        return messages, self.offer.tools


def parse(messages: Sequence[Message], tools: list[Any], registry: Registry) -> Context:
    exchanges: list[Exchange] = []
    seen, unanswered = Counter[int](), set[str]()
    for message in messages:
        # A user message between a tool call and its result starts no exchange: those two must stay together.
        previous = exchanges[-1].messages[-1] if seen else None
        if _begins_turn(message, previous) and not (
            unanswered and any(later.role == "tool" and not unanswered.isdisjoint(later.results) for later in messages)
        ):
            exchanges.append(
                Exchange((message.digest, seen[message.digest]), [], turn=exchanges[-1].turn + 1 if exchanges else 1)
            )
            seen[message.digest] += 1
            unanswered.clear()
        elif not exchanges:
            exchanges.append(Exchange(None, []))
        exchanges[-1].messages.append(message)
        for call in message.calls:
            unanswered.add(call.id)
        unanswered.difference_update(message.results)
    return Context(exchanges, tools, registry, offer.hiding(registry, tools, (), has_search=False), set(registry.names))


def _begins_turn(message: Message, previous: Message | None) -> bool:
    """Return whether this message starts a new exchange.

    A screenshot that follows a tool result does not: OpenAI's tool results cannot hold images, so agents send them as
    user messages.
    """
    if message.role != "user" or message.results:
        return False
    if previous is None:
        return True
    return not (message.attachments and previous.results) and bool(message.spoken or previous.role == "assistant")


@lru_cache(1024)
def _rendered_note(parts: tuple[str, ...]) -> Message:
    return shapes.read_message({"role": "user", "content": "<context>\n" + "\n\n".join(parts) + "\n</context>"})


def note(parts: Sequence[str]) -> Message | None:
    """Return a separate message that holds `parts`, so that the user's own message stays unchanged."""
    if not parts:
        return None
    message = copy(_rendered_note(tuple(parts)))
    message.raw = dict(message.raw)
    return message
