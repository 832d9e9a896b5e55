"""The replay rebuilds a transcript's requests, and charges a careless runtime for what it cuts."""

import json
from types import SimpleNamespace

import pytest
from metrics_agent_runtime import SEARCH_TOOL

from benchmarks.runtime_replay.agent import Agent, Setup
from benchmarks.runtime_replay.provider import Provider
from benchmarks.runtime_replay.sessions import rebuild


def line(kind, minute, **fields):
    stamp = f"2026-02-01T10:{minute:02}:00Z"
    return json.dumps({"type": kind, "timestamp": stamp, "uuid": str(minute), "version": "2.1.40", **fields})


def reply(minute, block, read, written):
    usage = {"input_tokens": 0, "output_tokens": 1, "cache_read_input_tokens": read}
    usage |= {"cache_creation_input_tokens": written, "cache_creation": {"ephemeral_1h_input_tokens": written}}
    message = {"id": f"m{minute}", "model": "claude-opus-4-6", "content": [block], "usage": usage}
    return line("assistant", minute, message=message)


def call(key, name, **arguments):
    return {"type": "tool_use", "id": key, "name": name, "input": arguments}


def answer(minute, key, content):
    return line("user", minute, message={"content": [{"type": "tool_result", "tool_use_id": key, "content": content}]})


@pytest.fixture
def session():
    lines = [
        line("user", 0, message={"content": "Fix it."}),
        reply(0, call("a", "Read", file_path="/a.py"), 0, 20_000),
        answer(1, "a", "x" * 7000),
        reply(0, call("b", "Read", file_path="/b.py"), 0, 20_000),
        answer(2, "b", "y" * 7000),
        "{cut short",
        reply(3, call("c", "Edit", file_path="/a.py"), 20_000, 4000),
        answer(4, "c", "Done."),
        reply(5, call("d", "Bash", command="python b.py"), 0, 24_000),
        line("system", 6, subtype="compact_boundary"),
        line("user", 7, message={"content": "A summary."}),
        reply(8, call("e", "WebSearch"), 10_000, 15_000),
    ]
    (rebuilt,) = rebuild("team", [("session", lines)])
    return rebuilt


class Careless:
    """Clears the first two results, or hides WebSearch until it is searched for."""

    def __init__(self, clears=False, hides=False, finds=True):
        self.clears, self.hides, self.finds = clears, hides, finds

    def before_request(self, request, session_id):
        sent = json.loads(json.dumps(request))
        blocks = [block for message in sent["messages"] for block in message["content"]]
        for block in blocks:
            if self.clears and block.get("tool_use_id") in ("a", "b"):
                block["content"] = "Gone."
        if self.hides and not (self.finds and any(block.get("name") == SEARCH_TOOL for block in blocks)):
            sent["tools"] = [tool for tool in sent["tools"] if tool["name"] != "WebSearch"] + [{"name": SEARCH_TOOL}]
        return SimpleNamespace(request=sent, failure=None, usd_before=None, usd_after=None)

    def after_llm_call(self, turn, response):
        pass


def played(session, runtime=None, **setup):
    agent = Agent(session, Provider(), runtime, Setup(**setup))
    for step in session.steps:
        agent.play(step)
    return agent.bill


def test_a_transcript_is_rebuilt(session):
    assert [(step.starts_over, step.is_evicted, step.lifetime) for step in session.steps] == [
        (True, False, 3600),
        (False, False, 3600),
        (False, True, 3600),
        (True, False, 3600),
    ]
    assert [block["tool_use_id"] for block in session.steps[1].added["content"]] == ["a", "b"]
    assert played(session).tokens == pytest.approx(20_000 + 24_000 + 24_000 + 25_000, rel=0.02)


@pytest.mark.parametrize(
    ("runtime", "is_wary", "requests", "searches", "rereads", "not_found"),
    [
        (Careless(), True, 4, 0, 0, 0),
        (Careless(clears=True), False, 5, 0, 1, 0),
        (Careless(clears=True), True, 6, 0, 2, 0),
        (Careless(hides=True), False, 5, 1, 0, 0),
        (Careless(hides=True, finds=False), False, 7, 3, 0, 1),
    ],
)
def test_each_miss_is_an_extra_request(session, runtime, is_wary, requests, searches, rereads, not_found):
    bill = played(session, runtime, is_wary=is_wary)
    assert (bill.requests, bill.searches, bill.rereads, bill.tools_not_found) == (
        requests,
        searches,
        rereads,
        not_found,
    )
    assert not bill.refusals


def test_a_file_that_is_read_again_is_paid_for(session):
    # Both files are 2,000 tokens, and are cleared from two requests. The extra one has 20,000, and brings one back twice.
    change = played(session, Careless(clears=True)).tokens - played(session).tokens
    assert change == pytest.approx(-2 * 4000 + 20_000 + 2 * 2000, abs=600)
