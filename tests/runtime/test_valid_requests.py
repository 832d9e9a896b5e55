"""Random conversations go through the runtime to the stand-in providers, which must never refuse a request."""

import json
import os
import subprocess
import sys
from collections import Counter
from random import Random

import pytest
from metrics_agent_runtime import Memory, Runtime, Skill

from tests.runtime.conftest import ANTHROPIC_TOOLS, Clock, said, user
from tests.runtime.providers import Model, wants
from tests.runtime.random_agent import Agent
from tests.support.needs import ROOT

SEEDS = int(os.environ.get("METRICS_AGENT_TEST_SEEDS", "4"))
NOTES = {
    "memories": [Memory("The shop sells soap.", "core"), Memory("The cart's test is flaky.", "working")],
    "skills": [
        Skill("deploy", "Deploy the shop to production", "Run make deploy."),
        Skill("tax", "File taxes", "Pay."),
    ],
}
# What shows in a request for each kind of change.
CHANGES = {"note": "<context>", "cut": "[Cleared", "search": "find_tools", "deferral": "defer_loading"}


def through(runtime, body, session_id, is_whole):
    """Return the turn and the body to send, by `before_request` or by the arguments of the first release."""
    if is_whole:
        turn = runtime.before_request(body, session_id)
        return turn, turn.request
    key, choice = "input" if "input" in body else "messages", body.get("tool_choice", {})
    messages = [{"role": "user", "content": body[key]}] if isinstance(body[key], str) else body[key]
    forced = [choice.get("function", choice)["name"]] if choice else []
    turn = runtime.before_llm_call(messages, body.get("tools"), session_id, keep_tools=forced)
    return turn, body | {key: turn.messages} | ({"tools": turn.tools} if turn.tools else {})


def converse(api, model, seed, store):
    """Hold one conversation, with pauses, retries and restarts. Return the kinds of change that reached the model."""
    random, clock = Random(f"{api} {model} {seed}"), Clock()
    agent, is_whole, session_id = (
        Agent(api, model.split(), [128, 69, 128, 9, 0][seed % 5], random),
        seed % 2 == 0,
        random.choice(["s", None]),
    )
    options = [NOTES, {"max_tools": 4}, {}][seed % 3] | {"embeddings": None, "clock": clock}
    # With neither a store nor the model's name, nothing can tell a new process what the old one sent.
    options["store"] = (
        store if random.random() < 0.8 or not is_whole or model == "house-model" or " " in model else None
    )
    # Some begin before the runtime is added, on one model: a signature does not say which model made it.
    for _ in range(2 * (seed % 7 == 3 and " " not in model)):
        agent.go_on(agent.send(agent.request()))
    runtime, changes = Runtime(**options), set()
    for _ in range(16):
        clock.now += random.choice([5, 5, 5, 4000])
        if random.random() < 0.15:
            runtime.close()
            runtime = Runtime(**options)
        body = agent.request()
        given = json.dumps(body)
        turn, sent = through(runtime, body, session_id, is_whole)
        assert (turn.failure, json.dumps(body)) == (None, given)
        response = agent.send(sent)
        runtime.after_llm_call(turn, response)
        written = json.dumps(sent)
        changes |= {kind for kind, sign in CHANGES.items() if sign in written}
        if random.random() < 0.9:  # or else the agent asks again
            agent.go_on(response)
    runtime.close()
    return changes


@pytest.mark.parametrize(
    ("api", "model", "expected"),
    [
        ("anthropic", "claude-opus-4-6", {"note", "cut", "search", "deferral"}),
        ("anthropic", "claude-fable-5-1", {"search", "deferral"}),
        ("anthropic", "house-model", {"note"}),
        ("anthropic", "claude-opus-4-6 claude-fable-5-1", {"search"}),
        ("chat", "gpt-5", {"note", "cut", "search"}),
        ("responses", "gpt-5", {"note", "cut", "search"}),
        ("responses", "gpt-5.4", {"note", "cut", "deferral"}),
    ],
)
def test_no_request_is_refused(tmp_path, api, model, expected):
    changes = Counter()
    for seed in range(SEEDS):
        try:
            changes.update(converse(api, model, seed, tmp_path / str(seed) / "runtime.db"))
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    assert set(changes) >= expected  # or else nothing was put to the test


ONE_REQUEST = """
import json, sys
from metrics_agent_runtime import Memory, Runtime
runtime = Runtime(sys.argv[1], embeddings=None, memories=[Memory("Soap.", "core")])
turn = runtime.before_llm_call(*json.load(sys.stdin))
print(json.dumps({"model": "claude-fable-5-1", "messages": turn.messages, "tools": turn.tools}))
"""


def test_each_request_may_come_from_a_new_process(tmp_path):
    """Python's own hashes, and the order of its sets, differ between processes."""
    model, messages = Model(wants("widget_59"), thinks=True), [user("refactor a.py")]
    for number in range(3):
        sent = subprocess.check_output(
            [sys.executable, "-S", "-c", ONE_REQUEST, tmp_path / "runtime.db"],
            input=json.dumps([messages, ANTHROPIC_TOOLS]).encode(),
            cwd=ROOT / "runtime",
            env=os.environ | {"PYTHONHASHSEED": str(number)},
        )
        content = model.reply("anthropic", json.loads(sent))["content"]
        messages += [
            said(content),
            user([{"type": "tool_result", "tool_use_id": content[-1].get("id"), "content": "?"}]),
        ]
    assert (model.called, b"Soap." in sent) == (["find_tools", "widget_59"], True)
