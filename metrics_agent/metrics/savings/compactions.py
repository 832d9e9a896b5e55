"""Measures what a compaction costs, from those that really happened."""

from statistics import fmean, median

from msgspec import Struct, structs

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
    is_reread_measured: bool = False

    @property
    def summary(self) -> float:
        return min(self.kept, _SUMMARY_TOKENS)


def measure_compaction(conversations: list[Conversation]) -> Compaction:
    real = [each for each in conversations if each.compacted and len(each.calls) >= _FEWEST_CALLS_AFTER]
    if len(real) < _FEWEST_MEASURED:
        return Compaction()
    found = Compaction(
        kept=max(_SUMMARY_TOKENS, fmean(each.calls[0].prompt - each.prefix for each in real)),
        cached_share=median(min(1, each.calls[0].read / each.prefix) for each in real),
        measured_from=len(real),
    )
    pairs = [(each.compacted.calls, each.calls) for each in real if each.compacted and _shows_reads(each.compacted)]
    if len(pairs) < _FEWEST_MEASURED:
        return found
    tokens, calls = _mean_read_again(pairs)
    # Agents also read files again without a compaction, and the replayed calls already pay for that.
    long = [each.calls for each in conversations if len(each.calls) >= 2 * _CALLS_WATCHED and _shows_reads(each)]
    usual_tokens, usual_calls = _mean_read_again([(each[: len(each) // 2], each[len(each) // 2 :]) for each in long])
    return structs.replace(
        found, reread=max(0, tokens - usual_tokens), extra_calls=max(0, calls - usual_calls), is_reread_measured=True
    )


def _shows_reads(conversation: Conversation) -> bool:
    """Tell whether reading a file again would be seen. It is not through a shell, or in calls stored without sizes."""
    uses = [use for call in conversation.calls for use in call.results]
    return not uses or any(use.is_read for use in uses)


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
