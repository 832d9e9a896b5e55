"""The real Claude Code, behind the runtime's proxy."""

import json
import logging
import socket
import sqlite3
import threading
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from metrics_agent_runtime import SEARCH_TOOL, Runtime
from metrics_agent_runtime.proxy.server import ProxyServer
from metrics_agent_runtime.proxy.upstream import Upstream

from tests.real_agents.model import fail, say, tool
from tests.real_agents.programs import CLAUDE_CODE
from tests.real_agents.protocols import new_id
from tests.runtime.providers import messages as provider_rules

KEY = "dummy-key-4711"


@pytest.fixture
def proxied(rig, tmp_path, caplog):
    """Puts the proxy on the port that the agent sees, and the scripted model behind it. Each request must be valid."""
    caplog.set_level(logging.INFO, "metrics_agent_runtime")
    state = SimpleNamespace(model=rig.model, now=1e9, store=tmp_path / "proxy/runtime.db")
    runtime = Runtime(state.store, embeddings=None, clock=lambda: state.now)

    @contextmanager
    def serving(listener):
        behind = socket.create_server(("127.0.0.1", 0))
        upstream = Upstream(f"http://127.0.0.1:{behind.getsockname()[1]}")
        with closing(runtime), state.model.serving(behind), ProxyServer(listener, upstream, runtime) as server:
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            try:
                yield
            finally:
                server.shutdown()
        for request in state.model.requests:
            provider_rules.check(request.body)

    rig.model = SimpleNamespace(serving=serving)
    return state


def claude(rig, prompt, **environment):
    options = ("--model", "claude-sonnet-4-5", "--permission-mode", "default", "--allowedTools", "Read,Agent,CronList")
    return rig.run(CLAUDE_CODE, "-p", prompt, *options, environment={"ANTHROPIC_API_KEY": KEY, **environment}).out


def results(request):
    blocks = [block for message in request.body["messages"] for block in message["content"]]
    return [block for block in blocks if isinstance(block, dict) and block["type"] == "tool_result"]


def deferred(request):
    return {each["name"] for each in request.body["tools"] if each.get("defer_loading")}


def rows(proxied):
    with closing(sqlite3.connect(proxied.store)) as store:
        return store.execute("SELECT session_id, failure, output_tokens FROM requests ORDER BY rowid").fetchall()


def test_a_deferred_tool_is_found_and_runs_and_a_refusal_falls_back(rig, proxied, caplog):
    subagent = {"description": "Look", "prompt": "MADAGASCAR", "run_in_background": False}
    proxied.model.script = {
        "ZANZIBAR": [
            tool(SEARCH_TOOL, {"query": "list the scheduled cron jobs"}),
            tool("CronList", {}),
            fail(400),
            tool("Agent", subagent),
            say("All done"),
        ]
    }
    assert claude(rig, "Fix the test in ZANZIBAR.py", ENABLE_TOOL_SEARCH="false").strip() == "All done"
    first, searched, refused, resent, of_subagent, last = proxied.model.requests
    assert "CronList" in deferred(first)
    assert first.body["tools"] == searched.body["tools"] == refused.body["tools"]
    found, ran = results(refused)
    assert {"type": "tool_reference", "tool_name": "CronList"} in found["content"]
    assert (found.get("is_error", False), ran.get("is_error", False)) == (False, False)
    assert "No scheduled jobs" in json.dumps(ran)
    assert [bool(deferred(request)) for request in (resent, of_subagent, last)] == [False, True, False]

    conversations, failures, output_tokens = zip(*rows(proxied), strict=True)
    reason = "the provider refused a changed request (HTTP 400)"
    assert (failures, output_tokens) == ((None, None, reason, None, reason), (500,) * 5)
    assert [name == conversations[0] for name in conversations] == [True, True, True, False, True]
    (session,) = (path.stem for path in rig.home.glob(".claude/projects/*/*.jsonl"))
    assert "an extra request" in caplog.text
    files = filter(Path.is_file, proxied.store.parent.rglob("*"))
    kept = caplog.text + "".join(path.read_text("latin-1") for path in files)
    assert [word for word in (session, KEY, "ZANZIBAR", "MADAGASCAR", "cron jobs") if word in kept] == [session]


def test_after_a_pause_an_old_result_is_cleared_and_can_be_read_again(rig, proxied):
    """Claude Code defers tools itself here, as it does by default."""
    files = [rig.project.write(f"part{number}.py", f"value_{number} = 1234567890\n" * 200) for number in range(14)]
    cache = SimpleNamespace(tokens=0)

    def calling(name, *inputs, pause=0):
        def step(request):
            # The runtime learns the cache's state from the usage, so that must fit the request.
            size = len(json.dumps(request.body)) // 4
            usage = {"cache_read_input_tokens": cache.tokens, "cache_creation_input_tokens": size - cache.tokens}
            cache.tokens, proxied.now = 0 if pause else size, proxied.now + pause
            calls = [{"type": "tool_use", "id": new_id("toolu"), "name": name, "input": given} for given in inputs]
            return {"output": calls, "usage": usage | {"input_tokens": 0, "cache_creation": None}}

        return step

    reads = [{"file_path": str(path)} for path in files]
    proxied.model.script = {
        "ZANZIBAR": [
            calling("Read", reads[0]),
            calling("Read", *reads[1:7]),
            calling("Read", *reads[7:]),
            calling("ToolSearch", {"query": "select:CronList"}, pause=7200),
            calling("Read", reads[0]),
            calling("CronList", {}),
        ]
    }
    claude(rig, "Fix the test in ZANZIBAR.py")
    warm, cold, _, last = (list(map(json.dumps, results(request))) for request in proxied.model.requests[-4:])
    assert ["value_0 " in result for result in (warm[0], cold[0], last[0], last[-2])] == [True, False, False, True]
    assert ("tool_reference" in last[-3], "No scheduled jobs" in last[-1]) == (True, True)
    assert SEARCH_TOOL not in json.dumps(proxied.model.requests[-1].body["tools"])
    assert {failure for _, failure, _ in rows(proxied)} == {None}
