"""An agent that holds a random conversation with a stand-in model. Every request that it makes itself is valid."""

import json

from tests.runtime.conftest import DESCRIPTIONS, user
from tests.runtime.providers import Model, Use
from tests.runtime.providers.messages import BINDING

WORDS = [
    "Fix the failing test in src/cart.py",
    "Search the web for the price of soap, then open a pull request",
    "Deploy the shop to production",
    "Send a fax to the supplier",
    "Yes",
    "hello",
]
MARK = {"cache_control": {"type": "ephemeral"}}
PATH = {"type": "string", "description": "Where it is, from the project's root. " * 8}
SCHEMA = {"type": "object", "properties": {"path": PATH}, "required": ["path"]}
TOOLS = DESCRIPTIONS | {f"gadget_{number}": f"Wind gadget number {number}. " + "It ticks. " * 5 for number in range(59)}
IMAGES = {
    "anthropic": {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}},
    "chat": {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}},
    "responses": {"type": "input_image", "image_url": "https://example.com/a.png"},
}


class Agent:
    """It starts with the first of `models`, and now and then switches to another."""

    def __init__(self, api, models, tool_count, random):
        self.api, self.models, self.model_name, self.random = api, models, models[0], random
        self.model = Model(self._next_step)
        self.thinking_share, self.has_marks = random.choice([0, 0.15, 1]), random.random() < 0.5
        self.is_strict = random.random() < 0.3
        self._list_tools(tool_count)
        self.history = [{"role": "system", "content": "Be brief."}] * (api == "chat")
        self._speak()

    def request(self):
        """Return the next request's body."""
        if self.random.random() < 0.25:
            self.model_name = self.random.choice(self.models)
        if self.tools and self.random.random() < 0.05 and not any(map(BINDING.search, self.models)):
            self._list_tools(self.random.choice([9, 69, 128]))  # as when an MCP server comes or goes
        body = {"model": self.model_name} | ({"tools": self.tools} if self.tools else {})
        if self.tools and self.random.random() < 0.08:
            body["tool_choice"] = self._forcing(self.random.choice(list(TOOLS)[: len(self.tools)]))
        if self.api == "responses":
            is_plain = len(self.history) == 1 and isinstance(self.history[0]["content"], str)
            return body | {
                "instructions": "Be brief.",
                "input": self.history[0]["content"] if is_plain else self.history[:],
            }
        if self.api == "chat":
            return body | {"messages": self.history[:]}
        body |= {"system": "Be brief.", "messages": self.history[:]}
        return _with_four_marks(body) if self.has_marks else body

    def send(self, body):
        """Send a body to the model, and return the response."""
        self.model.thinks = self.random.random() < self.thinking_share
        return self.model.reply(self.api, json.loads(json.dumps(body)))

    def go_on(self, response):
        """Add the response to the history, and then its calls' results or the user's next words."""
        if self.api == "anthropic":
            self.history.append({"role": "assistant", "content": response["content"]})
            calls = [block for block in response["content"] if block["type"] == "tool_use"]
            results = [{"type": "tool_result", "tool_use_id": call["id"], "content": self._output()} for call in calls]
            added = [{"type": "text", "text": "Hurry."}] * (self.random.random() < 0.1)
            self.history += [user(results + added)] * bool(calls)
        elif self.api == "chat":
            self.history.append(response["choices"][0]["message"])
            calls = self.history[-1].get("tool_calls", [])
            self.history += [{"role": "tool", "tool_call_id": call["id"], "content": self._output()} for call in calls]
        else:
            self.history += response["output"]
            calls = [item for item in response["output"] if item["type"] == "function_call"]
            self.history += [
                {"type": "function_call_output", "call_id": call["call_id"], "output": self._output()} for call in calls
            ]
        if not calls or self.random.random() < 0.1:
            self._speak()
        if self.random.random() < 0.1:
            self.history.append({"role": "system", "content": "It is getting late."})

    def _list_tools(self, count):
        self.tools = [self._tool(name) for name in list(TOOLS)[:count]]

    def _speak(self):
        words = self.random.choice(WORDS)
        text = {"type": "input_text" if self.api == "responses" else "text", "text": words}
        self.history.append(user(self.random.choice([words, words, [text], [text, IMAGES[self.api]]])))

    def _output(self):
        return self.random.choice(["Unknown tool", *(f"line {number}\n" * 900 for number in range(4))])

    def _next_step(self, body, offered):
        """Act as the model: mostly read files, and now and then answer, search or call any tool that it has."""
        if not offered or self.random.random() < 0.2:
            return "Done."
        if "find_tools" in offered and self.random.random() < 0.2:
            return [Use("find_tools", {"query": self.random.choice(["fax", "gadget_7", "deploy", ""])})]
        usual = [name for name in offered if name == "read_file"] or offered
        names = [
            self.random.choice(self.random.choice([usual, usual, offered])) for _ in range(self.random.randint(1, 3))
        ]
        return [Use(name, {"path": f"src/{self.random.randrange(40)}.py"}) for name in names]

    def _tool(self, name):
        schema = SCHEMA | ({"additionalProperties": False} if self.is_strict else {})
        named = {"name": name, "description": TOOLS[name]} | ({"strict": True} if self.is_strict else {})
        if self.api == "anthropic":
            return named | {"input_schema": schema}
        function = named | {"parameters": schema}
        return {"type": "function"} | ({"function": function} if self.api == "chat" else function)

    def _forcing(self, name):
        if self.api == "chat":
            return {"type": "function", "function": {"name": name}}
        return {"type": "tool" if self.api == "anthropic" else "function", "name": name}


def _with_four_marks(body):
    """Use all the cache marks that Anthropic allows: on two tools, the system prompt and the last message."""
    last = body["messages"][-1]
    blocks = [{"type": "text", "text": last["content"]}] if isinstance(last["content"], str) else last["content"]
    marked = {
        "system": [{"type": "text", "text": body["system"]} | MARK],
        "messages": [*body["messages"][:-1], last | {"content": [*blocks[:-1], blocks[-1] | MARK]}],
    }
    if tools := body.get("tools"):
        marked["tools"] = [*tools[:-2], *(tool | MARK for tool in tools[-2:])]
    return body | marked
