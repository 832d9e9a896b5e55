"""The real SDKs and the real Hermes, against a model on loopback that searches for a hidden tool and then calls it."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from metrics_agent_runtime import SEARCH_TOOL

from tests.runtime.conftest import ANTHROPIC_TOOLS, OPENAI_TOOLS, SYSTEM, user
from tests.runtime.providers import Provider, wants
from tests.support.needs import ROOT, need

HERMES = os.environ.get("HERMES_PYTHON")


def check(model, wanted, store):
    searched = [request for request in model.requests if request.get("tools")][1]
    assert model.called == [SEARCH_TOOL, wanted]
    assert wanted in json.dumps((searched.get("messages") or searched["input"])[-1])
    with closing(sqlite3.connect(store)) as connection:
        rows = connection.execute(
            "SELECT tool_accuracy, input_tokens, cache_read_tokens, output_tokens FROM requests ORDER BY revision"
        )
        assert rows.fetchall() == [(0, 100, 70, 5), (1, 100, 70, 5), (None, 100, 70, 5)]


def test_openai(start, tmp_path):
    import openai

    runtime, messages = start(), [SYSTEM, user("refactor a.py")]
    with Provider(wants("widget_59")) as model, openai.OpenAI(base_url=model.url, api_key="dummy") as client:
        for _ in range(3):
            turn = runtime.before_llm_call(messages, OPENAI_TOOLS, session_id="s")
            response = client.chat.completions.create(model="m", messages=turn.messages, tools=turn.tools)
            runtime.after_llm_call(turn, response)
            messages.append(response.choices[0].message)
            messages += [
                {"role": "tool", "tool_call_id": call.id, "content": "Unknown tool"}
                for call in messages[-1].tool_calls or ()
            ]
    check(model, "widget_59", tmp_path / "runtime.db")


def test_anthropic(start, tmp_path):
    import anthropic

    runtime, messages = start(), [user("refactor a.py")]
    with Provider(wants("widget_59")) as model, anthropic.Anthropic(base_url=model.url, api_key="dummy") as client:
        for _ in range(3):
            turn = runtime.before_llm_call(messages, ANTHROPIC_TOOLS, session_id="s")
            response = client.messages.create(model="m", max_tokens=10, messages=turn.messages, tools=turn.tools)
            runtime.after_llm_call(turn, response)
            results = [
                {"type": "tool_result", "tool_use_id": block.id, "content": "Unknown", "is_error": True}
                for block in response.content
                if block.type == "tool_use"
            ]
            messages += [{"role": "assistant", "content": response.content}, user(results)]
    check(model, "widget_59", tmp_path / "runtime.db")
    assert "is_error" not in model.requests[1]["messages"][-1]["content"][0]


# Hermes looks up model details on the web. Like the suite, it may reach loopback only.
CONVERSATION = """
import functools, socket, sys
lookup, connect = socket.getaddrinfo, socket.socket.connect
def only_loopback(host):
    if host != "127.0.0.1":
        raise OSError("loopback only")
socket.getaddrinfo = lambda host, *rest, **named: only_loopback(host) or lookup(host, *rest, **named)
socket.socket.connect = lambda self, address: only_loopback(address[0]) or connect(self, address)
from metrics_agent_runtime import hermes  # from this tree, before Hermes puts its own packages first on the path
hermes.Runtime = functools.partial(hermes.Runtime, max_tools=2)  # with so few tools, hiding some would not pay
from run_agent import AIAgent
agent = AIAgent(base_url=sys.argv[1], api_key="dummy", model="gpt-5.4" if sys.argv[2] == "codex_responses" else "m",
                provider="custom", api_mode=sys.argv[2], quiet_mode=True, skip_memory=True,
                skip_context_files=True, enabled_toolsets=["file", "todo", "metrics_agent_runtime"])
print(agent.run_conversation("hello")["final_response"])
"""


@pytest.mark.parametrize("api", ["chat_completions", "codex_responses"])
def test_hermes(tmp_path, api):
    need(HERMES, "needs HERMES_PYTHON, a Python that has hermes-agent and runtime/ installed; see .ci/run")
    home = tmp_path / "hermes"
    home.mkdir()
    (home / "config.yaml").write_text("plugins: {enabled: [metrics-agent-runtime]}\nmodel: {context_length: 200000}\n")
    with Provider(wants("todo"), thinks=True) as model:
        done = subprocess.run(
            [HERMES, "-c", CONVERSATION, f"{model.url}/v1", api],
            env=os.environ
            | {"HERMES_HOME": str(home), "METRICS_AGENT_RUNTIME_EMBEDDINGS": "", "PYTHONPATH": str(ROOT / "runtime")},
            capture_output=True,
            text=True,
            timeout=120,
        )
    assert done.stdout.strip().endswith("Done."), done.stderr
    assert next(filter(None, model.offered)) == [SEARCH_TOOL]
    check(model, "todo", home / "metrics-agent-runtime/runtime.db")


@pytest.mark.parametrize("module", ["metrics_agent_runtime", "metrics_agent_runtime.hermes"])
def test_it_needs_nothing_but_python(module):
    script = f"import {module}, metrics_agent_runtime as m; print(m.Runtime().before_llm_call([{user('hi')}]).matcher)"
    done = subprocess.run([sys.executable, "-S", "-c", script], cwd=ROOT / "runtime", capture_output=True, text=True)
    assert (done.stdout, "Install the `embeddings` extra" in done.stderr) == ("lexical\n", True)
