"""Measures what a compaction costs, from those that really happened."""

from statistics import fmean, median

from msgspec import Struct

from metrics_agent.metrics.savings.records import Call, Conversation

_FEWEST_MEASURED = 3
# A compaction that the session hardly outlived says nothing of what it had to read again.
_FEWEST_CALLS_AFTER = 10
_CALLS_WATCHED = 40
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
    tokens, calls = _mean_read_again([(each.compacted.calls, each.calls) for each in real if each.compacted])
    # Agents also read files again without a compaction, and the replayed calls already pay for that.
    long = [(each.calls, len(each.calls) // 2) for each in conversations if len(each.calls) >= 2 * _CALLS_WATCHED]
    usual_tokens, usual_calls = _mean_read_again([(all_calls[:half], all_calls[half:]) for all_calls, half in long])
    return Compaction(
        kept=max(_SUMMARY_TOKENS, fmean(each.calls[0].prompt - each.prefix for each in real)),
        reread=max(0, tokens - usual_tokens),
        extra_calls=max(0, calls - usual_calls),
        cached_share=median(min(1, each.calls[0].read / each.prefix) for each in real),
        measured_from=len(real),
    )


def _mean_read_again(pairs: list[tuple[list[Call], list[Call]]]) -> tuple[float, float]:
    found = [_read_again(before, after) for before, after in pairs] or [(0, 0)]
    return fmean(tokens for tokens, _ in found), fmean(calls for _, calls in found)


def _read_again(before: list[Call], after: list[Call]) -> tuple[float, int]:
    """Return the tokens of the first read of each file that was read before, and the calls that did nothing else."""
    known = {use.file_hash for call in before for use in call.results if use.is_read}
    tokens, calls = 0.0, 0
    for call in after[:_CALLS_WATCHED]:
        again = [use for use in call.results if use.is_read and use.file_hash in known]
        known -= {use.file_hash for use in again}
        tokens += sum(use.tokens for use in again)
        calls += bool(again) and len(again) == len(call.results)
    return tokens, calls
