"""The adapter for LiteLLM.

completion = wrap(litellm.completion, runtime)
"""

import asyncio
import functools
import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, Self, TypeVar, cast

from metrics_agent_runtime import shapes
from metrics_agent_runtime.frameworks.agent_runtime import AgentRuntime
from metrics_agent_runtime.runtime import Runtime
from metrics_agent_runtime.streams import StreamRecorder

Call = TypeVar("Call", bound=Callable[..., Any])
_REFUSED = (400, 422)
_SESSION_HEADER = "x-litellm-session-id"


def wrap(call: Call, runtime: Runtime | AgentRuntime) -> Call:
    """Return `completion`, `acompletion`, `responses` or `aresponses`, of LiteLLM or a `Router`, trimming its requests.

    LiteLLM's own callbacks cannot do this, as they may change the requests of async calls only.
    """
    parameters = inspect.signature(call).parameters.values()
    # A router's methods declare only `*args`.
    names = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD] or ["model", "messages"]

    def start(arguments: tuple[Any, ...], options: dict[str, Any]) -> _Exchange:
        return _Exchange(runtime, dict(zip(names[: len(arguments)], arguments, strict=True), **options))

    @functools.wraps(call)
    def trimmed(*arguments: Any, **options: Any) -> Any:
        exchange = start(arguments, options)
        while True:
            try:
                return exchange.answered(call(**exchange.request))
            except BaseException as error:
                if not exchange.falls_back(error):
                    raise

    @functools.wraps(call)
    async def trimmed_async(*arguments: Any, **options: Any) -> Any:
        # Trimming may call the user's classifier, which would hold up the event loop.
        exchange = await asyncio.to_thread(start, arguments, options)
        while True:
            try:
                return exchange.answered(await call(**exchange.request))
            except BaseException as error:
                if not exchange.falls_back(error):
                    raise

    return cast(Call, trimmed_async if inspect.iscoroutinefunction(call) else trimmed)


class _Exchange:
    """One call and its answer. `request` holds the arguments to send next."""

    def __init__(self, runtime: Runtime | AgentRuntime, given: dict[str, Any]) -> None:
        session_id = given.get("litellm_session_id") or shapes.get(given, "extra_headers", _SESSION_HEADER)
        self._runtime, self._given, self._recorder = runtime, given, StreamRecorder()
        self._turn = runtime.before_request(given, session_id)
        self._was_refused = self._is_recorded = False
        self.request = self._turn.request
        options = given.get("stream_options") or {}
        # Unless it is asked for the provider's counts, LiteLLM leaves them out of a chat's chunks.
        self._adds_usage = bool(given.get("stream")) and "messages" in given and "include_usage" not in options
        if self._adds_usage:
            self.request = {**self.request, "stream_options": {**options, "include_usage": True}}

    def falls_back(self, error: BaseException) -> bool:
        """Return whether to try again with the caller's own request, as the provider refused ours."""
        if shapes.get(error, "status_code") in _REFUSED and self.request is not self._given:
            self.request, self._was_refused, self._adds_usage = self._given, True, False
            return True
        self._runtime.after_error(self._turn)
        return False

    def answered(self, response: Any) -> Any:
        """Return the response for the caller. A stream is recorded as it is read, and anything else now."""
        # Only now is it sure that the refusal was for our changes, and not for the caller's request.
        if self._was_refused and self._turn.request is not self._given:
            self._runtime.after_refusal(self._turn, "the provider refused the trimmed request")
        is_sync, is_async = isinstance(response, Iterator), isinstance(response, AsyncIterator)
        if is_sync or is_async:
            return (_TwoWayStream if is_sync and is_async else _SyncStream if is_sync else _AsyncStream)(response, self)
        self._runtime.after_llm_call(self._turn, response)
        return response

    def take(self, chunk: Any) -> bool:
        """Record a chunk, and return whether the caller gets it: the chunk of usage that only we asked for stays here."""
        self._recorder.add(chunk)
        if shapes.get(chunk, "type") == "response.completed":
            self.ended()  # callers often stop reading here
        return not (self._adds_usage and shapes.get(chunk, "usage"))

    def ended(self) -> None:
        if not self._is_recorded:
            self._is_recorded = True
            self._runtime.after_llm_call(self._turn, self._recorder.response)


class _Stream:
    """Stands in for one of LiteLLM's streams, with its attributes and its class, which callers check."""

    def __init__(self, stream: Any, exchange: _Exchange) -> None:
        self._stream, self._exchange = stream, exchange

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def close(self) -> None:
        self._exchange.ended()
        self._stream.close()

    async def aclose(self) -> None:
        self._exchange.ended()
        await self._stream.aclose()

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._stream)


class _SyncStream(_Stream):
    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        try:
            while not self._exchange.take(chunk := next(self._stream)):
                pass
        except BaseException:  # the stream's end, or its failure
            self._exchange.ended()
            raise
        return chunk


class _AsyncStream(_Stream):
    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        try:
            while not self._exchange.take(chunk := await anext(self._stream)):
                pass
        except BaseException:
            self._exchange.ended()
            raise
        return chunk


class _TwoWayStream(_SyncStream, _AsyncStream):
    """A chat's stream, which can be read either way."""
