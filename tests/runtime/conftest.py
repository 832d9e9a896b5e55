import os

import pytest
from metrics_agent_runtime import Runtime

from tests.support.needs import need
from tests.support.project import NOW

MODEL = os.environ.get("METRICS_AGENT_TEST_MODEL")
DESCRIPTIONS = {
    "read_file": "Read a file",
    "edit_file": "Replace text in a file",
    "bash": "Run a shell command",
    "mcp__github__create_pull_request": "Open a pull request",
    "web_search": "Search the web",
    "browser_open": "Open a page",
    "stock_quote": "The latest price of a share",
    "send_fax": "Send a facsimile to a telephone number",
    "book_table": "Reserve a restaurant table for dinner",
} | {f"widget_{number}": f"Polish widget number {number}. " + "It gleams. " * 20 for number in range(60)}
SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}}
OPENAI_TOOLS = [
    {"type": "function", "function": {"name": name, "description": text, "parameters": SCHEMA}}
    for name, text in DESCRIPTIONS.items()
]
ANTHROPIC_TOOLS = [{"name": name, "description": text, "input_schema": SCHEMA} for name, text in DESCRIPTIONS.items()]
SYSTEM = {"role": "system", "content": "Be brief."}


def user(content):
    return {"role": "user", "content": content}


def said(content="Done."):
    return {"role": "assistant", "content": content}


def used(name, id, output="ok", arguments="{}"):
    call = {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": id, "content": output},
    ]


def reply(message):
    return {"choices": [{"message": message}]}


def names(turn):
    """Return the names of the tools in the prompt, which leaves out the deferred ones."""
    return [tool.get("function", tool).get("name") for tool in turn.tools if not tool.get("defer_loading")]


class Clock:
    now = NOW.timestamp() - 7200

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def start(tmp_path, clock):
    return lambda **options: Runtime(**{"store": tmp_path / "runtime.db", "embeddings": None, "clock": clock} | options)


@pytest.fixture
def model():
    need(MODEL, "needs METRICS_AGENT_TEST_MODEL, a folder with all-MiniLM-L6-v2 as ONNX; see .ci/run")
    return MODEL
