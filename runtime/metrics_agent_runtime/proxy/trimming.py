"""Takes one call of the Messages API through the runtime. Nothing that fails here keeps the call from the provider."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from email.message import Message
from http.client import HTTPResponse
from typing import Any

from metrics_agent_runtime import shapes
from metrics_agent_runtime.proxy.conversations import conversation_id
from metrics_agent_runtime.proxy.upstream import Headers, UpstreamCall
from metrics_agent_runtime.runtime import Runtime
from metrics_agent_runtime.streams import StreamRecorder
from metrics_agent_runtime.turn import Turn

logger = logging.getLogger("metrics_agent_runtime.proxy")

# The statuses that find fault with the body. A bad key, a rate limit or an overload would meet the original too.
_REFUSALS = (400, 413, 422)


class TrimmedCall:
    """Use `send`, then `observe` for each piece of the response, and `finish` however it ends."""

    def __init__(self, runtime: Runtime, body: bytes, headers: Message) -> None:
        self._runtime, self._original = runtime, body
        self._turn: Turn | None = None
        self._changed: bytes | None = None
        self._status: int | None = None
        self._recorder: StreamRecorder | None = None
        self._unread = b""
        self._has_answer = False
        with _logging_failure("A request goes out unchanged"):
            request = json.loads(body)
            self._turn = runtime.before_request(request, conversation_id(request, headers))
            if self._turn.request is not request:
                written = json.dumps(self._turn.request, ensure_ascii=False, separators=(",", ":"))
                # Half of a surrogate pair, as in a truncated emoji, goes back to being an escape.
                self._changed = written.encode(errors="backslashreplace")

    def send(self, upstream: UpstreamCall, headers: Headers) -> HTTPResponse:
        """Send the trimmed request, and the original if the provider refuses that."""
        # The usage could not be read from a compressed response.
        headers = [pair for pair in headers if pair[0].lower() != "accept-encoding"] + [("Accept-Encoding", "identity")]
        response = upstream.send(headers, self._changed or self._original)
        if self._changed and response.status in _REFUSALS:
            refusal, self._changed = response.status, None
            response = upstream.send(headers, self._original)
            # If the original is refused too, as when the prompt is too long, the change was not the cause.
            if response.status not in _REFUSALS:
                self._stop_trimming(f"HTTP {refusal}")
        self._status = response.status
        if response.headers.get_content_type() == "text/event-stream":
            self._recorder = StreamRecorder()
        return response

    def observe(self, piece: bytes) -> None:
        """Read the next bytes of the response, which may end anywhere within an event."""
        self._unread += piece
        if self._recorder:
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                if line.startswith(b"data:"):
                    with _logging_failure("An event is not recorded"):
                        self._add_event(self._recorder, json.loads(line.removeprefix(b"data:")))

    def finish(self) -> None:
        """Record the call, with as much of the response as has arrived. Only the first use has any effect."""
        turn, self._turn = self._turn, None
        if turn is None:
            return
        with _logging_failure("A response is not recorded"):
            if self._has_answer and self._recorder:
                self._runtime.after_llm_call(turn, self._recorder.response)
            elif self._status == 200 and not self._recorder:
                self._runtime.after_llm_call(turn, json.loads(self._unread))
            else:
                self._runtime.after_error(turn)
        logger.info("%s %s, %s", turn.session_id, self._status or "unanswered", self._describe(turn))

    def _add_event(self, recorder: StreamRecorder, event: dict[str, Any]) -> None:
        recorder.add(event)
        kind = event.get("type")
        self._has_answer |= kind == "message_start"
        if kind == "message_stop":
            # The client may send its next request as soon as it sees this event.
            self.finish()
        elif self._changed and shapes.get(event.get("error"), "type") == "invalid_request_error":
            # Too late to send the original, but the client's own retry will go out unchanged.
            self._stop_trimming("an error in its stream")

    def _stop_trimming(self, sign: str) -> None:
        if self._turn:
            # The provider's own message is left out, since it can quote the request.
            self._runtime.after_refusal(self._turn, f"the provider refused a changed request ({sign})")
            logger.warning("%s was refused (%s), and goes out unchanged from now on", self._turn.session_id, sign)

    def _describe(self, turn: Turn) -> str:
        if turn.tokens_before is None or not (self._changed or turn.is_shadow):
            return "sent unchanged"
        if turn.tokens_before == 0:
            return f"an extra request of {turn.tokens_after:,} tokens, to fetch what was left out"
        return f"{'would send' if turn.is_shadow else 'sent'} {turn.tokens_after:,} of {turn.tokens_before:,} tokens"


@contextmanager
def _logging_failure(consequence: str) -> Iterator[None]:
    """Log an exception in place of raising it. Only its type is named, since its message can quote the request."""
    try:
        yield
    except Exception as error:
        logger.warning("%s, after %s", consequence, type(error).__name__)
