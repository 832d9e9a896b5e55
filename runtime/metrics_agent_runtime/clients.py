"""Puts the runtime into an OpenAI or Anthropic client, sync or async.

Each of the SDKs' ways to call a model (`create`, `parse`, `stream`, `with_raw_response`) ends in the client's `request`
method, so that is the one to wrap. The client keeps its type, which agent frameworks check.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from metrics_agent_runtime.shapes import get
from metrics_agent_runtime.streams import StreamRecorder

if TYPE_CHECKING:
    from metrics_agent_runtime.runtime import Runtime

Client = TypeVar("Client")
SessionId = str | Callable[[], str | None] | None

_MODEL_CALL = re.compile(r"(/chat/completions|/responses|/v1/messages)(\?.*)?")
_REFUSED = (400, 422)
_LEFT_OUT = ("Omit", "NotGiven")  # the SDKs' types for an argument that is not sent


def wrap(runtime: Runtime, client: Client, session_id: SessionId) -> Client:
    """Make `client`, and each copy of it, trim its requests. Wrapping it again replaces the earlier wrapping."""
    if not all(hasattr(type(client), name) for name in ("request", "copy", "with_options")):
        raise TypeError(f"wrap takes an OpenAI or Anthropic client, not {type(client).__name__}. Use before_request.")
    _Wrapping(runtime, session_id).apply(client)
    return client


@dataclass
class _Wrapping:
    runtime: Runtime
    session_id: SessionId
    asks_for_usage: bool = True

    def apply(self, client: Any) -> Any:
        send, make_copy = type(client).request, type(client).copy
        request = self._request_async if inspect.iscoroutinefunction(inspect.unwrap(send)) else self._request
        client.request = partial(request, partial(send, client))
        client.copy = client.with_options = lambda **options: self.apply(make_copy(client, **options))
        return client

    def _request(self, send: Callable[..., Any], cast_to: Any, options: Any, **rest: Any) -> Any:
        if not _is_model_call(options):
            return send(cast_to, options, **rest)
        call = _Call(self, options)
        while True:
            try:
                return call.answered(send(cast_to, call.options, **rest))
            except BaseException as error:
                if not call.falls_back(error):
                    raise

    async def _request_async(self, send: Callable[..., Any], cast_to: Any, options: Any, **rest: Any) -> Any:
        from anyio.to_thread import run_sync  # both SDKs depend on it

        if not _is_model_call(options):
            return await send(cast_to, options, **rest)
        call = await run_sync(_Call, self, options)  # embedding would hold up the event loop
        while True:
            try:
                return call.answered(await send(cast_to, call.options, **rest))
            except BaseException as error:
                if not call.falls_back(error):
                    raise


class _Call:
    """One call to a model. `options` holds the request to send next, in the SDK's own form."""

    def __init__(self, wrapping: _Wrapping, given: Any) -> None:
        self._wrapping, self._runtime, self._given = wrapping, wrapping.runtime, given
        merged = {**given.json_data, **(given.extra_json or {})}
        body = {key: value for key, value in merged.items() if type(value).__name__ not in _LEFT_OUT}
        session_id = wrapping.session_id() if callable(wrapping.session_id) else wrapping.session_id
        self._turn = self._runtime.before_request(body, session_id)
        self._is_trimmed = self._turn.request is not body
        self._hides_usage = wrapping.asks_for_usage and _would_lack_usage(given.url, body)
        self._refusal: BaseException | None = None
        self._is_recorded = False
        self._prepare(self._turn.request)

    def falls_back(self, error: BaseException) -> bool:
        """Return whether to try again with the caller's own request, as the provider refused ours."""
        is_changed = self._is_trimmed or self._hides_usage
        if get(error, "status_code") not in _REFUSED or not is_changed or self._refusal:
            if not self._is_recorded:
                self._runtime.after_error(self._turn)
            if self._refusal and self._turn.rules.is_bound and get(error, "status_code") in _REFUSED:
                raise self._refusal from None  # the later one only says that the thinking is bound to our changes
            return False
        if self._hides_usage and re.search("stream_options|include_usage", str(error)):
            self._wrapping.asks_for_usage = self._hides_usage = False
            self._prepare(self._turn.request)
        else:
            self._refusal, self._hides_usage = error, False
            self._prepare(None)
        return True

    def answered(self, response: Any) -> Any:
        # Only now is it sure that the refusal was for our changes, and not for the caller's request.
        if self._refusal and self._is_trimmed:
            self._runtime.after_refusal(self._turn, "the provider refused the trimmed request")
        return response

    def _prepare(self, body: Mapping[str, Any] | None) -> None:
        self.options = copy(self._given)
        self.options.post_parser = self._observe
        if body is not None and self._hides_usage:
            body = {**body, "stream_options": {**(body.get("stream_options") or {}), "include_usage": True}}
        if body is not None and (self._is_trimmed or self._hides_usage):
            self.options.json_data, self.options.extra_json = body, None

    def _observe(self, response: Any) -> Any:
        """Record a response as the SDK parses it. A stream is recorded as the caller reads it."""
        events = getattr(response, "_iterator", None)
        if isinstance(events, AsyncIterator):
            response._iterator = self._relay_async(events)
        elif isinstance(events, Iterator):
            response._iterator = self._relay(events)
        else:
            self._record(response)
        parse = self._given.post_parser
        return parse(response) if callable(parse) else response

    def _relay(self, events: Iterator[Any]) -> Iterator[Any]:
        recorder = StreamRecorder()
        try:
            yield from (event for event in events if self._passes(recorder, event))
        finally:
            self._record(recorder.response)

    async def _relay_async(self, events: AsyncIterator[Any]) -> AsyncIterator[Any]:
        recorder = StreamRecorder()
        try:
            async for event in events:
                if self._passes(recorder, event):
                    yield event
        finally:
            self._record(recorder.response)

    def _passes(self, recorder: StreamRecorder, event: Any) -> bool:
        """Take an event, and return whether the caller expects it: he did not ask for a chunk of usage alone."""
        recorder.add(event)
        if get(event, "type") in ("message_stop", "response.completed"):
            self._record(recorder.response)  # many callers stop reading here
        return not (self._hides_usage and get(event, "usage") and not get(event, "choices"))

    def _record(self, response: Any) -> None:
        if not self._is_recorded:
            self._is_recorded = True
            self._runtime.after_llm_call(self._turn, response)


def _is_model_call(options: Any) -> bool:
    is_post = options.method.lower() == "post" and isinstance(options.json_data, Mapping)
    return is_post and bool(_MODEL_CALL.fullmatch(options.url))


def _would_lack_usage(url: str, body: Mapping[str, Any]) -> bool:
    """Return whether this is a stream of Chat Completions, which reports usage only on request, and does not say."""
    is_chat_stream = url.startswith("/chat/") and bool(body.get("stream"))
    return is_chat_stream and get(body, "stream_options", "include_usage") is None
