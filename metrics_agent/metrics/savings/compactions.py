"""Measures what a compaction costs, from those that really happened."""

from statistics import fmean, median

from msgspec import Struct

from metrics_agent.metrics.savings.records import Conversation

_FEWEST_MEASURED = 3
# A compaction that the session hardly outlived says nothing of what it had to read again.
_FEWEST_CALLS_AFTER = 10
# Agents rarely record the call that writes the summary.
_SUMMARY_TOKENS = 4_000


class Compaction(Struct, frozen=True):
    """What follows a compaction. The defaults are for too few real ones, and are near those of public sessions."""

    # The tokens that the next prompt has beyond the opening prefix: the summary, and what the agent keeps with it.
    kept: float = 10_000
    # The tokens of files that are read again, and the calls that do nothing else.
    reread: float = 10_000
    extra_calls: float = 4
    # The share of the opening prefix that the cache still serves.
    cached_share: float = 0
    measured_from: int = 0

    @property
    def summary(self) -> float:
        return min(self.kept, _SUMMARY_TOKENS)


def measure_compaction(conversations: list[Conversation]) -> Compaction:
    real = [each for each in conversations if each.compacted and len(each.calls) >= _FEWEST_CALLS_AFTER]
    if len(real) < _FEWEST_MEASURED:
        return Compaction()
    tokens, calls = zip(*map(_read_again, real), strict=True)
    return Compaction(
        kept=max(_SUMMARY_TOKENS, fmean(each.calls[0].prompt - each.prefix for each in real)),
        reread=fmean(tokens),
        extra_calls=fmean(calls),
        cached_share=median(min(1, each.calls[0].read / each.prefix) for each in real),
        measured_from=len(real),
    )


def _read_again(conversation: Conversation) -> tuple[float, int]:
    """Return the tokens of the first read of each file that was read before the compaction, and the calls that took."""
    before = conversation.compacted.calls if conversation.compacted else []
    forgotten = {use.file_hash for call in before for use in call.results if use.is_read}
    tokens, calls = 0.0, 0
    for call in conversation.calls:
        again = [use for use in call.results if use.is_read and use.file_hash in forgotten]
        forgotten -= {use.file_hash for use in again}
        tokens += sum(use.tokens for use in again)
        calls += bool(again) and len(again) == len(call.results)
    return tokens, calls
