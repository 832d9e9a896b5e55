"""Reads the `cost-state` lines that Claude Code writes when it exits.

They are the only record of some calls, such as WebSearch's own. They are cumulative through resumes, include the
subagents, and have no time. A fork's includes its parent's, and nothing names that parent: they only share `startTime`.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import astuple

from collectors.agent_logs import claude_code_forks as forks
from collectors.agent_logs.parsing import lines
from collectors.agent_logs.parsing.lines import Name
from collectors.agent_logs.parsing.rows import ModelCall, OwnTotal, Rows, RunningTotal, Session
from collectors.common import values
from collectors.common.folders import walk
from collectors.common.jsonl import BadLine

Milliseconds = Annotated[float, Meta(ge=0, le=10**13)]
_WINDOW_SUFFIX = re.compile(r"\[\w+\]$")
_MAX_EXTRAS = 1000


class _Used(Struct, rename="camel", gc=False):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    web_search_requests: int = 0
    cost_usd: float = field(default=0.0, name="costUSD")


_ByModel = dict[Name, _Used]


class _CostState(Struct, rename="camel", gc=False):
    start_time: Milliseconds | None = None
    total_duration: Milliseconds = 0
    model_usage: _ByModel = {}
    has_unknown_model_cost: bool = False


class _Extra(Struct, gc=False):
    model: str
    answered_by: str | None
    called_at: datetime
    used: _Used


_COST_STATE = msgspec.json.Decoder(_CostState, strict=False)


class Meter(Struct, gc=False, omit_defaults=True):
    """What one file has shown so far, which turns its next `cost-state` into the session's own total."""

    # Times as they were written: of the prompt that was queued before the first call, the first line since the last total, and the latest.
    queued_time: str | None = None
    run_time: str | None = None
    last_time: str | None = None
    first_call_at: datetime | None = None
    is_awaiting_response: bool = False
    last: _CostState | None = None
    inherited: _ByModel = {}
    counted_from: datetime | None = None
    # Iterations that are billed but left out of Claude Code's total, by their call.
    extras: dict[str, _Extra] = {}

    def note_time(self, written: str, line_type: str) -> None:
        if line_type == "queue-operation" and not (self.queued_time or self.first_call_at):
            self.queued_time = written
        self.run_time = self.run_time or written
        if self.last_time is None or written > self.last_time:
            self.last_time = written

    def note_extra(self, call: ModelCall, answered_by: str | None) -> None:
        if call.model and len(self.extras) < _MAX_EXTRAS:
            used = _Used(call.input_tokens, call.output_tokens, call.cache_read_tokens, call.cache_write_tokens)
            self.extras[f"{call.call_id}@{call.request_id or call.called_at}"] = _Extra(
                call.model, answered_by, call.called_at, used
            )

    def read(self, line: bytes, path: Path, session: Session, branch: str | None, rows: Rows) -> bool:
        """Add the totals of a `cost-state` line to the rows. Return False if it holds no usage that we know."""
        state = _decoded(line)
        if state is None or not _tokens(state.model_usage):
            return False
        moment = self._time_of(state, path)
        if moment is None:
            return True
        if self.last is None:
            self._begin(state, path, moment)
        elif state.start_time != self.last.start_time and not _precedes(self.last, state):
            # The count has restarted, so the last total is carried forward.
            self.inherited = _sum(self.inherited, _negated(self.last.model_usage))
        self.last, self.run_time = state, None
        self._add_rows(state, moment, session, branch, rows)
        return True

    def _begin(self, state: _CostState, path: Path, moment: datetime) -> None:
        """Find what the session's first total includes from before the session."""
        started_at = _from_epoch(state.start_time)
        queued_at, first_call_at = values.timestamp(self.queued_time), self.first_call_at
        # A fork's file may open with its own prompt, before the older lines that it copied.
        forked_at = queued_at if queued_at and first_call_at and first_call_at < queued_at else None
        if found := _parents_total(path, state, forked_at):
            self.inherited = found[0].model_usage
            self.counted_from = forked_at or found[1] + timedelta(microseconds=1)
        elif started_at and first_call_at and first_call_at < started_at <= moment:
            self.counted_from = started_at  # the count began anew after the earlier calls
        elif forked_at:
            # Its parent is gone, so the share of the fork is unknown. Later increases are its own.
            self.inherited, self.counted_from = state.model_usage, moment + timedelta(microseconds=1)

    def _time_of(self, state: _CostState, path: Path) -> datetime | None:
        """Return a time that no call in the total is after.

        That is the last line's, unless a response or a subagent may have gone on until the exit.
        """
        last_at, run_at = values.timestamp(self.last_time), values.timestamp(self.run_time)
        if last_at is None:
            return None
        earlier = self.last.total_duration if self.last else 0
        began_at = run_at if self.last else _from_epoch(state.start_time)
        if began_at is None or state.total_duration <= earlier:
            return last_at
        busy_until = last_at
        with suppress(OSError):
            files = [str(path)] if self.is_awaiting_response else walk(path.with_suffix(""), (".jsonl", ".record"))
            busy_until = max(
                (datetime.fromtimestamp(Path(file).stat().st_mtime, UTC) for file in files), default=last_at
            )
        return max(last_at, min(busy_until, began_at + timedelta(milliseconds=state.total_duration - earlier)))

    def _add_rows(self, state: _CostState, moment: datetime, session: Session, branch: str | None, rows: Rows) -> None:
        # A version that names the model which took over is taken to count the declined attempt too.
        extras = [
            {extra.model: extra.used}
            for extra in self.extras.values()
            if extra.answered_by not in state.model_usage and extra.called_at >= (self.counted_from or extra.called_at)
        ]
        own = _sum(state.model_usage, _negated(self.inherited), *extras)
        has_cost = not (extras or state.has_unknown_model_cost) and all(
            used.cost_usd > 0 for used in state.model_usage.values() if _tokens({"": used})
        )
        rows.running_totals += [
            RunningTotal(
                session_id=session.session_id,
                model=model,
                counted_at=moment,
                input_tokens=max(used.input_tokens, 0),
                output_tokens=max(used.output_tokens, 0),
                cache_read_tokens=max(used.cache_read_input_tokens, 0),
                cache_write_tokens=max(used.cache_creation_input_tokens, 0),
                web_searches=max(used.web_search_requests, 0),
                cost_usd=max(used.cost_usd, 0) if has_cost else None,
                includes_subagents=True,
                counted_from=self.counted_from,
                cwd=session.cwd,
                branch=branch,
            )
            for model, used in own.items()
            if _tokens({model: used}) > 0 or used.web_search_requests > 0
        ]
        if _tokens(own) > 0:
            cost = sum(used.cost_usd for used in own.values()) if has_cost else None
            rows.own_totals.append(
                OwnTotal(
                    session_id=session.session_id,
                    counted_at=moment,
                    tokens=_tokens(own),
                    cost_usd=cost,
                    includes_subagents=True,
                )
            )


def _parents_total(path: Path, state: _CostState, forked_at: datetime | None) -> tuple[_CostState, datetime] | None:
    """Return the total that a forked or continued session began with, and the time of the last line before it."""
    candidates = [
        (earlier, written, moment)
        for relative in forks.relatives(path, state.start_time, in_any_folder=forked_at is not None)
        for line, written in forks.totals_in(relative)
        if (earlier := _decoded(line))
        and (moment := values.timestamp(written))
        and _precedes(earlier, state)
        and moment <= (forked_at or moment)
    ]
    if not candidates:
        return None
    # Another fork of the same parent may fit as well, but then this file has no copy of its last line.
    copied = forks.times_in(path, {written for _, written, _ in candidates})
    earlier, _, moment = max(candidates, key=lambda item: (item[1] in copied, _tokens(item[0].model_usage), item[2]))
    return earlier, moment


def _precedes(earlier: _CostState, later: _CostState) -> bool:
    gained = _sum(later.model_usage, _negated(earlier.model_usage))
    if any(count < 0 for used in gained.values() for count in astuple(used)[:-1]):
        return False
    return _tokens(gained) > 0 or earlier.total_duration < later.total_duration


def _decoded(line: bytes) -> _CostState | None:
    try:
        state: _CostState = lines.decode(_COST_STATE, line)
    except BadLine:
        return None
    if not all(0 <= count <= 10**13 for used in state.model_usage.values() for count in astuple(used)):
        return None
    state.model_usage = _sum(state.model_usage)
    return state


def _sum(*totals: _ByModel) -> _ByModel:
    """Add totals up by model. A suffix such as `[1m]` only selects a context window."""
    added: _ByModel = {}
    for name, used in (item for total in totals for item in total.items()):
        model = _WINDOW_SUFFIX.sub("", name)
        added[model] = _Used(*(a + b for a, b in zip(astuple(added.get(model, _Used())), astuple(used), strict=True)))
    return added


def _negated(total: _ByModel) -> _ByModel:
    return {model: _Used(*(-count for count in astuple(used))) for model, used in total.items()}


def _tokens(total: _ByModel) -> int:
    return sum(sum(astuple(used)[:4]) for used in total.values())


def _from_epoch(milliseconds: float | None) -> datetime | None:
    return datetime.fromtimestamp(milliseconds / 1000, UTC) if milliseconds else None
