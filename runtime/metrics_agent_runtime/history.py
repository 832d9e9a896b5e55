"""Clears old tool results that the model can fetch again. No message is ever dropped.

Each cut is remembered and repeated in later requests, so that it invalidates the prompt cache only once.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from metrics_agent_runtime import text
from metrics_agent_runtime.policy import Budget
from metrics_agent_runtime.shapes import Call, Message
from metrics_agent_runtime.tool_calls import Use, use_of

# A call's id, its result's hash, and the number of the same before it: some servers give every call the same id.
Key = tuple[str, int, int]
# A smaller result saves less than the risk of one more request to fetch it.
_WORTH_CLEARING_TOKENS = 250
# Agents put rules, and messages that the user typed meanwhile, into tool results.
_REMINDER = re.compile(r"<system-reminder>.*?</system-reminder>", re.DOTALL)
# Hermes, and some versions of Claude Code, answer a repeated read with a stub that points at the earlier result.
_UNCHANGED = re.compile(r"unchanged since (?:your )?last read", re.IGNORECASE)
_LONGEST_STUB = 600
_MORE_EDITED_FILES = 3


class Step(NamedTuple):
    """A tool call and its result, which is in the message at `place` of the user's turn number `turn`."""

    key: Key
    call: Call
    use: Use
    result: str
    place: int
    turn: int
    number: int  # among the steps, from 0
    age: int  # how many times the model has replied since
    is_text: bool

    @property
    def is_seen(self) -> bool:
        return self.age > 0


def steps_of(messages: list[tuple[int, Message]]) -> list[Step]:
    """Pair each result with its call, given each message and its turn."""
    # One reply may be several messages, as in the Responses API.
    said = [False, *(message.role == "assistant" for _, message in messages)]
    replies = list(accumulate(is_said and not was_said for was_said, is_said in pairwise(said)))
    steps, calls, counts = list[Step](), dict[str, Call](), dict[tuple[str, int], int]()
    for place, (turn, message) in enumerate(messages):
        for each in message.calls:
            calls[each.id] = each
        for call_id, result in message.results.items():
            if call := calls.get(call_id):
                same = call_id, hash(result)
                count = counts[same] = counts.get(same, -1) + 1
                use = use_of(call.name, call.arguments)
                age, is_text = replies[-1] - replies[place], not message.attachments
                steps.append(Step((*same, count), call, use, result, place, turn, len(steps), age, is_text))
    return steps


@dataclass
class Cuts:
    """What one conversation has cleared, and what the model had to fetch again for that."""

    placeholders: dict[Key, str] = field(default_factory=dict)
    # For each stub that points at a cleared result, that result's text.
    restored: dict[Key, str] = field(default_factory=dict)
    # The ids and signatures of the calls that the model made only because of trimming.
    detours: set[tuple[str, int]] = field(default_factory=set)
    # The signatures of cleared calls that the model repeated. It is likely to need them again, so they stay.
    wanted_again: set[int] = field(default_factory=set)
    # Files that were charged as read again, though they are not in the history, and their tokens.
    charged_reads: dict[str, int] = field(default_factory=dict)
    # The number of messages at the last cut, and the place of the one that got a cache mark for it.
    last_mark: tuple[int, int] | None = None

    def is_cleared(self, step: Step) -> bool:
        # After a rewind, a cleared result may be the latest again.
        return step.is_seen and step.key in self.placeholders

    def restore(self, steps: list[Step]) -> list[Step]:
        """Put a cleared result in the place of a new stub that points at it, and return the steps as they are sent."""
        for stub, original in stubs(steps) if self.placeholders else ():
            if not stub.is_seen and self.is_cleared(original):
                self.restored.setdefault(stub.key, original.result)
        return [step._replace(result=self.restored[step.key]) if step.key in self.restored else step for step in steps]

    def clearable(self, steps: list[Step], least_age: int, in_use: list[str]) -> list[Step]:
        """Return the steps whose results may be cleared: old, large, repeatable, and not of a file in use."""
        pointed_at = {original.key for _, original in stubs(steps)}
        latest = {step.use.signature: step for step in steps}
        return [
            step
            for step in steps
            if step.use.is_repeatable
            and step.age >= least_age
            and step.key not in self.placeholders
            and step.key not in pointed_at
            and step.is_text
            and step.use.signature not in self.wanted_again
            and text.tokens(step.result) >= _WORTH_CLEARING_TOKENS
            and not (_any_same(step.use.reads, in_use) and not _is_replaced(step, latest[step.use.signature]))
        ]

    def clear(self, chosen: list[Step]) -> None:
        self.placeholders |= {step.key: placeholder(step) for step in chosen}

    def unsent_tokens(self, steps: list[Step]) -> int:
        """Return the tokens of the reads that were only charged. A compaction takes them away with the cleared ones."""
        if self.charged_reads:
            cleared = {path for step in steps if self.is_cleared(step) for path in step.use.reads}
            self.charged_reads = {path: tokens for path, tokens in self.charged_reads.items() if path in cleared}
        return sum(self.charged_reads.values())

    def replacements(self, steps: list[Step]) -> dict[int, dict[str, str]]:
        """Return the texts to put in, by the message's place and the call's id."""
        by_place: dict[int, dict[str, str]] = {}
        for step in steps if self.placeholders else ():
            if replacement := self.placeholders[step.key] if self.is_cleared(step) else self.restored.get(step.key):
                by_place.setdefault(step.place, {})[step.call.id] = replacement
        return by_place

    def detour_tokens(self, steps: list[Step]) -> Counter[int]:
        """Return the tokens, by the message's place, that the history would not hold without trimming."""
        tokens = Counter[int]()
        for step in steps if self.detours else ():
            if (step.call.id, step.use.signature) in self.detours:
                tokens[step.place] += text.tokens(step.result) + text.tokens(step.call.name + step.call.arguments)
        return tokens

    def gaps(self, steps: list[Step]) -> "Gaps":
        """Return what the model can no longer see."""
        gaps = Gaps()
        for step in steps if self.placeholders else ():
            if self.is_cleared(step):
                gaps.calls.add(step.use.signature)
                gaps.files |= dict.fromkeys(step.use.reads, len(step.result) // 4)
            else:
                gaps.calls.discard(step.use.signature)
                for path in step.use.reads:
                    gaps.files.pop(path, None)
        return gaps


@dataclass
class Gaps:
    """The signatures of the calls whose latest result is cleared, and the tokens of files whose latest read is."""

    calls: set[int] = field(default_factory=set)
    files: dict[str, int] = field(default_factory=dict)

    def among(self, paths: Sequence[str]) -> dict[str, int]:
        """Return the tokens of those of these files that are cleared."""
        return {path: tokens for path, tokens in self.files.items() if _any_same([path], paths)}


def files_in_use(steps: list[Step], budget: Budget, depth: int) -> list[str]:
    """Return the files that were last read or edited, within the budget and the user's last `depth` turns."""
    found: list[str] = []
    recent = (step for step in steps if step.age <= budget.idle_requests and step.turn > steps[-1].turn - depth)
    # Files that the model asked for in one reply belong together, so they are spared together.
    for _, together in groupby(reversed(list(recent)), key=lambda step: step.age):
        if len(found) >= budget.spared_files + _MORE_EDITED_FILES:
            break
        spares_reads = len(found) < budget.spared_files
        for step in together:
            paths = (*step.use.edits, *step.use.reads) if spares_reads else step.use.edits
            found += [path for path in paths if not _any_same([path], found)]
    return found


def placeholder(step: Step) -> str:
    """Return the text that stands for a cleared result."""
    # Claude Code ends every file with the same warning about malware.
    reminders = [found for found in _reminders(step.result) if "malware" not in found]
    return "\n".join(
        [f"[Cleared to save space. Call {step.call.name} again with the same arguments to see it.]", *reminders]
    )


def saved_tokens(step: Step) -> int:
    return text.tokens(step.result) - text.tokens(placeholder(step))


def _reminders(result: str) -> Iterator[str]:
    # Searching only up to the last closing tag keeps the time linear.
    end = result.rfind("</system-reminder>")
    yield from _REMINDER.findall(result, 0, end + len("</system-reminder>")) if end > 0 else ()


def stubs(steps: list[Step]) -> Iterator[tuple[Step, Step]]:
    """Yield each result that only says that a file is unchanged, with the earlier read that it means."""
    latest: dict[object, Step] = {}
    for step in (step for step in steps if step.use.reads):
        if len(step.result) > _LONGEST_STUB or not _UNCHANGED.search(step.result):
            latest[step.use.signature] = latest[step.use.reads] = step
        elif original := latest.get(step.use.signature) or latest.get(step.use.reads):
            yield step, original


def _is_replaced(step: Step, latest: Step) -> bool:
    """Return whether a later call fetched the same in full. A short answer may only say that nothing has changed."""
    return latest is not step and 2 * len(latest.result) > len(step.result)


def _any_same(paths: Iterable[str], others: Iterable[str]) -> bool:
    """Return whether the two lists share a file. A relative path matches each path that ends with it."""
    return any(
        path == other or path.endswith(f"/{other}") or other.endswith(f"/{path}") for path in paths for other in others
    )
