"""Orders a session's calls into conversations, and works out what each call added to the prompt."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from itertools import pairwise

from collectors.registry import runtimes_where
from metrics_agent.metrics.savings.records import Call, Conversation, Session, ToolUse
from metrics_agent.warehouse.rebuilds import COMPACTED_BELOW, LARGE_CACHE_WRITE_TOKENS

_USAGE_FOLLOWS_COMMANDS = runtimes_where(lambda log: log.usage_follows_commands)
# How many earlier conversations a call may go back to, after a helper's calls came between.
_OPEN_CONVERSATIONS = 4
# Results are code and logs, which are denser than prose, and each has a wrapper.
_CHARS_PER_TOKEN = 3
_WRAPPER_TOKENS = 20


def can_be_replayed(call: Call) -> bool:
    """Tell whether it is a single prompt, of a model whose rates are known."""
    return call.is_one_prompt and call.input_rate is not None


def conversations_of(session: Session) -> list[Conversation]:
    calls = list(filter(can_be_replayed, session.calls))
    found: list[Conversation] = []
    for call in calls:
        if conversation := _continued(found, call):
            conversation.calls.append(call)
        else:
            found.append(Conversation(session, [call], prefix=call.prompt))
    for index, later in enumerate(found):
        if earlier := _compacted_into(later, found[max(0, index - _OPEN_CONVERSATIONS) : index]):
            later.compacted, later.prefix = earlier, min(earlier.prefix, later.prefix)
    asked = _tools_by_call(session, calls)
    for conversation in found:
        _link_calls(conversation, asked)
    return found


def _continued(found: list[Conversation], call: Call) -> Conversation | None:
    """Return the conversation that the call continues: the latest, unless the call shows that it was a helper's."""
    best = None
    for conversation in found[: -_OPEN_CONVERSATIONS - 1 : -1]:
        last = conversation.calls[-1]
        if last.is_sidechain != call.is_sidechain or call.prompt < COMPACTED_BELOW * last.prompt:
            continue
        if last.model != call.model and call.prompt > 2 * last.prompt:
            continue
        # A call cannot read much more from the cache than its conversation has held.
        if COMPACTED_BELOW * call.read <= last.prompt + last.output:
            return conversation
        best = best or conversation
    return best


def _compacted_into(later: Conversation, candidates: list[Conversation]) -> Conversation | None:
    """Return the latest conversation of the same model that had ended, with a larger prompt, when this one began."""
    first = later.calls[0]
    for earlier in reversed(candidates):
        last = earlier.calls[-1]
        is_alike = (last.model, last.is_sidechain) == (first.model, first.is_sidechain)
        if is_alike and last.at <= first.at and last.prompt > first.prompt:
            return earlier
    return None


def _tools_by_call(session: Session, calls: list[Call]) -> dict[int, list[ToolUse]]:
    """Return the tools that each call asked for, by the call's `id()`."""
    by_id, times = {call.call_id: call for call in calls}, [call.at for call in calls]
    asked = defaultdict(list)
    for use in session.tools:
        call = by_id.get(use.model_call_id or "")
        if call is None or abs(call.at - use.at) > 3600 or len(by_id) < len(calls):
            is_before = session.runtime in _USAGE_FOLLOWS_COMMANDS
            index = bisect_left(times, use.at) if is_before else bisect_right(times, use.at) - 1
            call = calls[index] if 0 <= index < len(calls) else None
        asked[id(call)].append(use)
    return asked


def _link_calls(conversation: Conversation, asked: dict[int, list[ToolUse]]) -> None:
    """Fill in what each call has from the one before it."""
    calls, turns = conversation.calls, conversation.session.turns
    earlier = conversation.compacted.largest_prompt if conversation.compacted else 0
    conversation.largest_prompt = max(earlier, *(call.prompt for call in calls))
    writing = next((call for call in calls if call.written), None)
    caches_for_free = not writing and any(call.read for call in calls)
    share_1h = writing.written_1h / writing.written if writing else 0
    for call in calls:
        if call.written:
            share_1h = call.written_1h / call.written
        call.is_on_1h = share_1h > 0
        call.write_rate = share_1h * call.write_1h_rate + (1 - share_1h) * call.write_5m_rate
    for previous, call in pairwise(calls):
        call.carried, call.pause = min(previous.prompt, call.prompt), call.at - previous.at
        if caches_for_free and call.carried - call.read >= LARGE_CACHE_WRITE_TOKENS:
            call.missed = call.carried - call.read
        call.follows_turn = bisect_right(turns, call.at) > bisect_right(turns, previous.at)
        if results := asked.get(id(previous)):
            call.results = tuple(results)
            call.asking_usd = previous.output * previous.output_rate * previous.is_in_window
            _share_growth(previous, call)


def _share_growth(previous: Call, call: Call) -> None:
    """Share the prompt's growth, less the model's own output, among the results by their sizes."""
    own, size, is_sized = 0.0, 0.0, True
    for use in call.results:
        use.tokens = (use.result_chars or 0) / _CHARS_PER_TOKEN + _WRAPPER_TOKENS
        own += (use.argument_chars or 0) / _CHARS_PER_TOKEN
        size += use.tokens
        is_sized &= use.result_chars is not None
    own = max(own, previous.output) if previous.output_is_partial else previous.output
    growth = max(0, call.prompt - call.carried - own)
    # Then the growth also holds words that nobody counted, so the results get no more than their sizes imply.
    has_other_text = previous.output_is_partial or call.follows_turn
    if not is_sized and (has_other_text or len({use.tool for use in call.results}) > 1):
        call.unsized, growth = growth, 0
    for use in call.results:
        use.tokens *= min(1, growth / size) if has_other_text else growth / size
