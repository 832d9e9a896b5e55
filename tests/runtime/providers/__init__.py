"""A loopback server for Anthropic's Messages API and OpenAI's Chat Completions and Responses, plain and streamed.

It answers 400 where the providers' documentation says that they do. It shares no code with the runtime, and needs the
standard library only, so that another Python can import it.

    with Provider([Use("read_file", {"path": "a.py"}), "Done."]) as provider:
        client = OpenAI(base_url=f"{provider.url}/v1", api_key="dummy")
"""

import json

from tests.runtime.providers import chat, messages, responses
from tests.runtime.providers.common import Refused, Use
from tests.support.stand_in import StandIn

__all__ = ["APIS", "Model", "Provider", "Refused", "Use", "wants"]

APIS = {"anthropic": messages, "chat": chat, "responses": responses}
_PATHS = {"/messages": "anthropic", "/chat/completions": "chat", "/responses": "responses"}


class Model:
    """The model behind the server. A test that needs no HTTP can call `reply` itself.

    `script` is a list of steps, or a function from the body and the names of the callable tools to the next step. A step
    is a text, a `Use` or a list of them. With `thinks`, each reply starts with a thinking block or a reasoning item.
    """

    def __init__(self, script=(), *, thinks=False):
        self.script, self.thinks = script if callable(script) else iter(script), thinks
        self.requests, self.offered, self.called, self.refusals = [], [], [], []

    def reply(self, api, body):
        """Return the whole response to a request, or raise `Refused`."""
        try:
            APIS[api].check(body)
        except Refused as refusal:
            self.refusals.append(str(refusal))
            raise
        offered = APIS[api].callable_tools(body)
        self.requests.append(body)
        self.offered.append(offered)
        step = self.script(body, offered) if callable(self.script) else next(self.script, "Done.")
        text, uses = (step, []) if isinstance(step, str) else (None, [step] if isinstance(step, Use) else step)
        self.called += [use.name for use in uses]
        return APIS[api].reply(body, len(self.requests), text, uses, self.thinks)


class Provider(Model, StandIn):
    """Each response counts 100 input tokens, 70 of them read from the cache, and 5 output tokens."""

    def __init__(self, script=(), *, thinks=False):
        Model.__init__(self, script, thinks=thinks)
        StandIn.__init__(self)

    def answer(self, call):
        api = next((api for end, api in _PATHS.items() if call.path.partition("?")[0].endswith(end)), None)
        if api is None:
            return 404, {}
        body = json.loads(call.body)
        try:
            response = self.reply(api, body)
        except Refused as refusal:
            return 400, {"type": "error", "error": {"type": "invalid_request_error", "message": str(refusal)}}
        if not body.get("stream"):
            return 200, response
        events = APIS[api].events(body, response)
        if api == "chat":
            lines = [*(f"data: {json.dumps(event)}" for event in events), "data: [DONE]"]
        else:
            lines = [f"event: {event['type']}\ndata: {json.dumps(event)}" for event in events]
        return 200, "".join(f"{line}\n\n" for line in lines), {"Content-Type": "text/event-stream"}


def wants(*names):
    """Return a script that calls these tools in turn, and first searches for each one that it cannot call."""
    left = list(names)

    def step(body, offered):
        if not left or not offered:
            return "Done."
        return Use(left.pop(0)) if left[0] in offered else Use("find_tools", {"query": left[0]})

    return step
