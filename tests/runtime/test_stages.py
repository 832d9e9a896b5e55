"""What each stage decides."""

import csv
import logging
from itertools import pairwise

import pytest
from metrics_agent_runtime import SEARCH_TOOL, Intent, Memory, Skill, text
from metrics_agent_runtime.policy import Signals, policy

from tests.runtime.conftest import OPENAI_TOOLS, SYSTEM, names, reply, said, used, user

DEPLOY = Skill("deploy", "Deploy the service to staging or production", "Run the deploy script.")
FAXING = Skill("faxing", "Cover sheets for facsimiles", "Always add a cover sheet.")


def talk(runtime, *requests, clock=None, minutes=0):
    messages, turns = [SYSTEM], []
    for request in requests:
        messages = [*messages, user(request)]
        turns.append(runtime.before_llm_call(messages, OPENAI_TOOLS, "s"))
        messages.append(said())
        if clock:
            clock.now += 60 * minutes
    return turns


@pytest.mark.parametrize(
    ("request_", "intent"),
    [
        ("hello", "chat"),
        ("你好", "chat"),
        ("why does src/app.py crash?", "coding"),
        ("修复这个函数的报错", "coding"),
        ("review https://github.com/acme/shop/pull/3", "github"),
        ("买入一百股", "trading"),
        ("what's the weather in Oslo", "search"),
        ("fix the bug in a.py, then open a PR", "multi"),
    ],
)
def test_intents(start, request_, intent):
    assert talk(start(), request_)[0].intent == intent


def test_an_intent_of_ones_own_brings_its_tools(start):
    runtime = start(intents=[Intent("office", keywords=("paperwork",), capabilities=("widget_5*",))])
    (turn,) = talk(runtime, "do the paperwork")
    assert (turn.intent, "widget_50" in names(turn)) == ("office", True)


def test_the_callback_comes_last_and_is_short(start):
    asked = []
    runtime = start(classify=lambda question: asked.append(question) or "Trading.")
    assert [runtime.before_llm_call([user(words)]).intent for words in ("refactor a.py", "zxq vbn 龘" * 900)] == [
        "coding",
        "trading",
    ]
    assert [text.tokens(question) <= 300 for question in asked] == [True]


def test_a_mode_holds_until_a_new_topic_or_its_time(start, clock):
    requests = ("refactor a.py", "yes, go on", "thanks", "buy 5 shares of AAPL", "ok")
    assert [turn.intent for turn in talk(start(), *requests)] == ["coding", "coding", "coding", "trading", "trading"]
    assert [turn.intent for turn in talk(start(), "refactor a.py", "thanks", clock=clock, minutes=31)] == [
        "coding",
        "chat",
    ]


def test_complexity_rises_with_each_sign(start):
    signs = [
        "fix it",
        " in src/a.py",
        " per https://example.com/x",
        ", run `make test`",
        "\n```\nx = 1\n```",
        " more" * 300,
    ]
    scores = [start().before_llm_call([user("".join(signs[:count]))]).complexity for count in range(1, 7)]
    assert all(0 < low < high < 1 for low, high in pairwise(scores))


@pytest.mark.parametrize("signal", ["complexity", "confidence", "tool_accuracy", "pressure", "stability"])
def test_the_policy_is_smooth_and_doubt_sends_more(signal):
    def at(doubt):
        given = {"complexity": 0.3, "confidence": 0.8} | {
            signal: doubt if signal in ("complexity", "pressure") else 1 - doubt
        }
        return policy(given.pop("complexity"), given.pop("confidence"), Signals(**given))

    steps = [at(step / 100) for step in range(101)]
    assert steps[0] != steps[-1]
    for low, high in pairwise(steps):
        assert 1 <= high.token_budget / low.token_budget < 1.02
        assert 0 <= high.tool_share - low.tool_share < 0.01


def test_a_plan_is_a_note_before_the_users_message(start):
    request = "update the Dockerfile and look up the latest news on node, then open a PR"
    (turn,) = talk(start(), request)
    assert [(edge.first, edge.second, edge.relation) for edge in turn.plan.edges] == [
        ("search", "coding", "after"), ("search", "github", "serial"), ("web", "browser", "fallback"), ("github", "shell", "fallback"),
    ]  # fmt: skip
    assert ("A possible order" in turn.messages[1]["content"], turn.messages[2]) == (True, user(request))
    assert {"read_file", "edit_file", "bash", "web_search", "mcp__github__create_pull_request"} <= set(names(turn))
    assert talk(start(), "what's the weather, and sell my AAPL shares")[0].plan.edges[0].relation == "parallel"


def test_hello_gets_the_everyday_tools_and_the_way_to_the_rest(start):
    hello, work = talk(start(always_tools=["send_fax"]), "hello", "reserve a table for dinner")
    assert names(hello) == names(work) == ["read_file", "edit_file", "bash", "send_fax", SEARCH_TOOL]
    assert [line.split()[0] for line in work.explain().splitlines()] == [
        "router",
        "complexity",
        "policy",
        "planner",
        "tools",
        "history",
        "notes",
        "Sent",
    ]


def test_a_skill_is_inlined_once_and_each_decision_logged(start, tmp_path):
    turns = talk(start(skills=[DEPLOY, FAXING]), "hello", "deploy the service to staging", "deploy it to production")
    assert [str(turn.messages).count(DEPLOY.body) for turn in turns] == [0, 1, 1]
    assert ("- faxing:" in str(turns[1].messages), turns[2].messages[:5]) == (True, turns[1].messages)
    with (tmp_path / "injection_log.csv").open() as log:
        assert [(row["injected"], row["skip_reason"]) for row in csv.DictReader(log)] == [
            ("0", "below_threshold"),
            ("1", ""),
            ("0", "cached_duplicate"),
        ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_skills_from_a_folder(start, tmp_path, encoding):
    (tmp_path / "skills/ship").mkdir(parents=True)
    (tmp_path / "skills/ship/SKILL.md").write_bytes(
        "---\r\nName: ship\r\ndescription: >\r\n  Deploy the\r\n  service\r\n---\r\nThe steps.".encode(encoding)
    )
    assert (
        "Skill ship:\nThe steps."
        in talk(start(skills=tmp_path / "skills"), "deploy the service")[0].messages[1]["content"]
    )


def test_deeper_memory_needs_a_fit_and_a_larger_request(start):
    memories = [
        Memory("Call me Captain", "core"),
        Memory("invoice totals round up"),
        Memory("invoice totals were in cents", "archive"),
        Memory("cats"),
    ]
    for request, expected in (
        ("hello", 1),
        ("invoice totals", 2),
        ("invoice totals ```a.py``` ```git diff``` " * 3, 3),
    ):
        sent = str(talk(start(memories=memories), request)[0].messages)
        assert [memory.text in sent for memory in memories] == [True] * expected + [False] * (4 - expected)


def test_misses_widen_the_next_conversation(start):
    runtime = start()
    first = runtime.before_llm_call([user("refactor a.py")], OPENAI_TOOLS, "first")
    for number in range(10):
        turn = runtime.before_llm_call([user("refactor a.py")], OPENAI_TOOLS, str(number))
        runtime.after_llm_call(turn, reply(used(SEARCH_TOOL, "c")[0]))
    assert runtime.get_tuning()["coding"]["tool_accuracy"] == pytest.approx(20 * 0.95 / 30, abs=1e-4)
    assert len(start().before_llm_call([user("refactor a.py")], OPENAI_TOOLS, "later").tools) > 1.5 * len(first.tools)


def test_without_its_model_it_says_so(start, tmp_path, caplog):
    with caplog.at_level(logging.WARNING):
        (turn,) = talk(start(embeddings=tmp_path), "refactor a.py")
    assert ("falls back to lexical" in caplog.text, "lexical matching" in turn.explain()) == (True, True)


def test_the_model_matches_by_meaning(start, model):
    runtime = start(embeddings=model, max_tools=3)
    runtime.wait_until_ready(OPENAI_TOOLS)
    (turn,) = talk(runtime, "I'm hungry, get us seats somewhere to eat")
    assert (turn.matcher, "book_table" in names(turn), len(turn.tools)) == ("embeddings", True, 4)
