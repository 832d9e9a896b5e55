"""Counts the model calls in a Claude Code transcript: responses, calls outside the conversation, and search fees."""

from datetime import datetime
from typing import Any

import msgspec

from collectors.agent_logs.claude_code_lines import NULL, Answer, Line, Message, SearchResult, SideCall
from collectors.agent_logs.claude_code_totals import Meter
from collectors.agent_logs.claude_code_usage import Response, Usage, fill, other_calls, unknown_part
from collectors.agent_logs.parsing import lines, tools, unknown_usage
from collectors.agent_logs.parsing.rows import ModelCall, Rows
from collectors.common import jsonl
from collectors.common.jsonl import BadLine

# These clouds send no request id, but their message ids are unique.
_UNIQUE_IDS = ("msg_bdrk_", "msg_vrtx_")
_MAX_RESPONSES = 16
_SIDE_CALL = msgspec.json.Decoder(SideCall, strict=False)
_SEARCH_RESULT = msgspec.json.Decoder(SearchResult, strict=False)


class CallReader:
    """Adds calls to `rows`. The meter and the two mappings are parts of the file's state, and change in place."""

    def __init__(self, rows: Rows, meter: Meter, responses: dict[str, Response], models: dict[str, str | None]) -> None:
        self.rows, self.meter, self.responses, self.models = rows, meter, responses, models
        self.last_call: ModelCall | None = None

    def add_response(
        self, record: Line, message: Message, session_id: str, call_id: str, moment: datetime, line: bytes
    ) -> None:
        """Add the call of an assistant's line. A response has one line for each of its blocks."""
        call, usage = _call(record, session_id, call_id, moment, message.model), message.usage or Usage()
        if record.request_id or not call_id.startswith(_UNIQUE_IDS):
            call.response_id = message.id
        if call.response_id and not record.request_id:
            self._date_by_first_line(fill(call, usage), message)
        self._add_calls(call, usage, message.stop_reason, line, ("message",))

    def note_user_line(self, session_id: str) -> None:
        """Note that a prompt or a tool's result has followed the session's responses."""
        for key, response in self.responses.items():
            response.is_answered |= key.startswith(f"{session_id} ")

    def follow_side_call(self, record: Line) -> Answer | None:
        """Return the answer that a side call's line holds. Its lines form a chain, of which the first names the model."""
        found: SideCall = (
            SideCall() if record.attachment == NULL else lines.decode(_SIDE_CALL, bytes(record.attachment))
        )
        model = self.models.pop(str(record.parent_uuid), None)
        if found.came:
            found.came.model = found.came.model or model
        elif record.uuid:
            tools.keep(self.models, record.uuid, found.sent.model if found.sent else model)
        return found.came

    def add_side_call(self, record: Line, answer: Answer, session_id: str, moment: datetime, line: bytes) -> None:
        record.request_id, record.is_sidechain = answer.request_id, False
        call_id = answer.request_id or record.uuid or str(record.timestamp)
        call = _call(record, session_id, call_id, moment, answer.model)
        self._add_calls(call, answer.usage or Usage(), answer.stop_reason, line, ("attachment", "came"))

    def await_search(self, tool_use_id: str, model: str | None) -> None:
        """Remember a WebSearch until its result comes, unless its response has already counted the searches."""
        if not (self.last_call and self.last_call.web_searches):
            tools.keep(self.models, tool_use_id, model)

    def add_search_fee(self, record: Line, tool_use_id: str, session_id: str, moment: datetime) -> None:
        """Add the fee of a WebSearch. The searches run in a call of their own, which has no line."""
        model = self.models.pop(tool_use_id)
        if bytes(memoryview(record.tool_use_result)[:1]) != b"{":
            return
        try:
            result: SearchResult = lines.decode(_SEARCH_RESULT, bytes(record.tool_use_result))
        except BadLine:
            return
        # Before `searchCount`, each search left one list of results.
        listed = sum(isinstance(item, dict) and "tool_use_id" in item for item in result.results)
        if searches := listed if result.search_count is None else result.search_count:
            fee = _call(record, session_id, f"{tool_use_id}:searches", moment, model)
            fee.calls, fee.web_searches = 0, searches
            self.rows.model_calls.append(fee)

    def _date_by_first_line(self, call: ModelCall, message: Message) -> None:
        """Give the call the time of its response's first line. A gateway may give all responses one id."""
        key = f"{call.session_id} {call.call_id}"
        blocks = message.content if isinstance(message.content, list) else []
        response = Response.of(call, message.stop_reason, any(block.type == "text" for block in blocks))
        earlier = self.responses.pop(key, None)
        if earlier and earlier.continues_with(response):
            call.called_at = response.began_at = earlier.began_at
        self.responses[key] = response
        if len(self.responses) > _MAX_RESPONSES:
            del self.responses[next(iter(self.responses))]

    def _add_calls(
        self, call: ModelCall, usage: Usage, stop_reason: str | None, line: bytes, keys: tuple[str, ...]
    ) -> None:
        """Add a response's call and its other iterations. `keys` lead to the object that holds its usage."""
        # Many versions write only the count from the start of the stream, and then no stop reason.
        fill(call, usage).output_is_partial = not stop_reason
        if usage.iterations:
            for kind, other in other_calls(call, usage):
                self.rows.model_calls.append(other)
                if kind != "advisor":
                    self.meter.note_extra(other, call.model if kind == "declined" else None)
        if usage.may_be_unknown():
            holder: Any = jsonl.parse_object(line)
            for key in keys:
                holder = holder[key]
            rest = {keys[-1]: {"usage": unknown_part(holder["usage"])}}
            record_id = f"{call.call_id}@{call.request_id or call.called_at}"
            found = unknown_usage.in_record(rest, call.session_id, call.called_at, "assistant", record_id)
            self.rows.unknown_usage += found
            if found and usage.input_tokens is None and usage.output_tokens is None:
                return
        self._add_call(call)

    def _add_call(self, call: ModelCall) -> None:
        """Add a call, unless it repeats the last one.

        A response is written as one line for each block, nearly always with the same usage. The warehouse merges the
        copies that differ.
        """
        last = self.last_call
        if last and last.call_id == call.call_id:
            if last.request_id == call.request_id and (call.request_id or not call.response_id):
                call.called_at = min(call.called_at, last.called_at)
            if call == last:
                return
        self.rows.model_calls.append(call)
        self.last_call = call


def _call(record: Line, session_id: str, call_id: str, moment: datetime, model: str | None) -> ModelCall:
    """Return a call without its usage."""
    return ModelCall(
        session_id=session_id,
        call_id=call_id,
        request_id=record.request_id,
        called_at=moment,
        model=model,
        input_tokens=0,
        output_tokens=0,
        reported_cost_usd=record.cost_usd if record.cost_usd and 0 < record.cost_usd < 1e6 else None,
        is_sidechain=bool(record.is_sidechain),
        cwd=record.cwd,
        branch=record.git_branch or None,
    )
