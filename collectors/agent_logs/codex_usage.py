"""Counts each of a Codex thread's model calls once.

A call may be in a `token_usage_record`, in a `token_count` event, or only in that event's running total. Most are in
all three, and the events repeat. A compaction has only its record.
"""

from datetime import datetime

from msgspec import Struct, structs

from collectors.agent_logs.codex_records import Payload, Thread, Usage, UsageInfo, get_nested
from collectors.agent_logs.parsing.rows import ModelCall, Rows
from collectors.common import values

# Input with the cache, cache reads, cache writes and output.
Tokens = tuple[int, int, int, int]
_NO_TOKENS: Tokens = (0, 0, 0, 0)


class _Recorded(Struct, gc=False):
    """A call whose record has come. It waits for its event, which gives it the id that earlier releases stored."""

    call: ModelCall
    tokens: Tokens
    is_stored: bool = False


class UsageCounter(Struct):
    total: Tokens = _NO_TOKENS
    # Two processes that resume one thread each keep a total. Only what exceeds the highest can be a missing call.
    highest_total: Tokens = _NO_TOKENS
    # A fork's total starts at its parent's, and a gain counts only once we know where it started.
    may_inherit: bool = False
    is_total_known: bool = False
    recorded: _Recorded | None = None
    last_response_id: str | None = None
    # The last call, if it had an event but no record yet.
    unrecorded: ModelCall | None = None
    recorded_since_total: Tokens = _NO_TOKENS
    # The time and settings of a turn that was cut short since the last total.
    interrupted: ModelCall | None = None
    web_searches: int = 0
    # What Codex's own `total_tokens` has gained in this thread. We use that count for nothing else.
    own_tokens: int = 0
    thread_tokens: int | None = None

    def add_record(self, rows: Rows, thread: Thread, usage: Usage, record: Payload, moment: datetime) -> None:
        tokens, response_id = _tokens(usage), values.text(record.response_id)
        if not any(tokens) or (response_id and response_id == self.last_response_id):
            return
        earlier, self.unrecorded, self.last_response_id = self.unrecorded, None, response_id
        if earlier and _with_tokens(structs.replace(earlier), tokens) == earlier:
            rows.model_calls.append(structs.replace(earlier, request_id=response_id, response_id=response_id))
            return
        self.end_call(rows)
        call = self._call(thread, _call_id(thread, _sum(self.total, tokens)), moment, tokens)
        call.request_id = call.response_id = response_id
        call.model = values.text(record.model) or call.model
        self.recorded = _Recorded(call, tokens)
        self.recorded_since_total = _sum(self.recorded_since_total, tokens)
        before, now = self.thread_tokens, values.whole_number(get_nested(record.thread_token_usage, "total_tokens"))
        self.own_tokens += now - before if before and now and now > before else _stated(usage)
        self.thread_tokens = now

    def add_event(self, rows: Rows, thread: Thread, info: UsageInfo, moment: datetime) -> bool:
        """Count what a `token_count` event adds, and return whether it tells of a call."""
        total = _tokens(info.total_token_usage) if info.total_token_usage else None
        if total == self.total:
            return False  # the same event again
        last = info.last_token_usage
        is_inherited = self.may_inherit and self.total == _NO_TOKENS
        used = _tokens(last) if last else _excess(total, self.total) if total and not is_inherited else _NO_TOKENS
        call_id = _call_id(thread, total) if total else thread.row_id(moment.isoformat())
        if self.recorded and (self.recorded.tokens[0], self.recorded.tokens[3]) == (used[0], used[3]):
            if not self.recorded.is_stored:
                self.recorded.call.call_id = call_id
                self.recorded.call.cwd, self.recorded.call.branch = thread.place()
            self.end_call(rows)
        elif used[0] + used[3] and (last or not any(self.recorded_since_total)):
            self.end_call(rows)
            self.unrecorded = self._call(thread, call_id, moment, used)
            rows.model_calls.append(self.unrecorded)
            self.recorded_since_total = _sum(self.recorded_since_total, used)
            self.own_tokens += _stated(last) if last else used[0] + used[3]
            self.thread_tokens = None
        if total:
            self._add_missing(rows, thread, total, moment)
            self._move_total(total)
        return bool(used[0] + used[3])

    def inherit(self, info: UsageInfo) -> None:
        """Take note of a total that was replayed from another thread."""
        if info.total_token_usage:
            self._move_total(_tokens(info.total_token_usage))
            self.is_total_known = False  # the parent may have spent more before the fork

    def interrupt(self, thread: Thread, moment: datetime) -> None:
        """Note a turn that was cut short. Its last call may turn up only in the next total."""
        self.interrupted = _empty_call(thread, "", moment)
        self.is_total_known |= not self.may_inherit or any(self.total)

    def end_call(self, rows: Rows) -> None:
        """Stop waiting for the last record's event."""
        self.store(rows)
        self.recorded = None

    def store(self, rows: Rows) -> None:
        """Add the call that waits for its event, which never comes if Codex is killed."""
        if self.recorded and not self.recorded.is_stored:
            self.recorded.is_stored = True
            rows.model_calls.append(self.recorded.call)

    def _add_missing(self, rows: Rows, thread: Thread, total: Tokens, moment: datetime) -> None:
        """Add what the total has gained beyond the calls that were logged, as one approximate call."""
        logged = _sum(self.highest_total, self.recorded_since_total)
        if self.is_total_known and (total[0] > logged[0] or total[3] > logged[3]):
            missing = _excess(total, logged)
            call = _with_tokens(self.interrupted or _empty_call(thread, "", moment), missing)
            call_id = f"{_call_id(thread, total)}:missing"
            rows.model_calls.append(structs.replace(call, call_id=call_id, is_approximate=True))
            self.own_tokens += missing[0] + missing[3]
            self.thread_tokens = None

    def _move_total(self, total: Tokens) -> None:
        self.total, self.highest_total, self.is_total_known = total, max(total, self.highest_total), True
        self.recorded_since_total, self.interrupted = _NO_TOKENS, None

    def _call(self, thread: Thread, call_id: str, moment: datetime, tokens: Tokens) -> ModelCall:
        call = _with_tokens(_empty_call(thread, call_id, moment), tokens)
        call.web_searches, self.web_searches = self.web_searches, 0
        return call


def is_readable(usage: Usage | None) -> bool:
    """Return whether the usage has the counts that we know."""
    return usage is not None and (usage.input_tokens is not None or usage.output_tokens is not None)


def _empty_call(thread: Thread, call_id: str, moment: datetime) -> ModelCall:
    cwd, branch = thread.place()
    return ModelCall(
        session_id=thread.session_id,
        call_id=call_id,
        called_at=moment,
        model=thread.model,
        provider=thread.provider,
        service_tier=thread.service_tier,
        input_tokens=0,
        output_tokens=0,
        cwd=cwd,
        branch=branch,
    )


def _with_tokens(call: ModelCall, tokens: Tokens) -> ModelCall:
    prompt, call.cache_read_tokens, call.cache_write_tokens, call.output_tokens = tokens
    call.input_tokens = max(prompt - call.cache_read_tokens - call.cache_write_tokens, 0)
    return call


def _call_id(thread: Thread, total: Tokens) -> str:
    return thread.row_id(f"{total[0]}:{total[1]}:{total[3]}")


def _tokens(usage: Usage) -> Tokens:
    return usage.input_tokens or 0, usage.cached_input_tokens, usage.cache_write_input_tokens, usage.output_tokens or 0


def _stated(usage: Usage) -> int:
    return usage.total_tokens or (usage.input_tokens or 0) + (usage.output_tokens or 0)


def _sum(a: Tokens, b: Tokens) -> Tokens:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]


def _excess(a: Tokens, b: Tokens) -> Tokens:
    return max(a[0] - b[0], 0), max(a[1] - b[1], 0), max(a[2] - b[2], 0), max(a[3] - b[3], 0)
