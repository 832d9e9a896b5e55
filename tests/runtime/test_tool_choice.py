"""Which tools are sent, against stand-in providers that refuse what the real ones do."""

import json
import os
import signal
import threading

import pytest
from metrics_agent_runtime import SEARCH_TOOL, Runtime, Skill
from metrics_agent_runtime.background import Job, native_step
from metrics_agent_runtime.matching import Index

from tests.runtime.conftest import ANTHROPIC_TOOLS, OPENAI_TOOLS, SCHEMA, names, reply, said, used, user
from tests.runtime.providers import Model, Use, wants

BINDS, OLDER = "claude-opus-5-5", "claude-opus-4-6"
EVERYDAY = ["read_file", "edit_file", "bash"]
CATALOGUE = OPENAI_TOOLS[3:]
MANY = [
    {"type": "function", "function": {"name": f"gear_{n}", "description": "Turns. " * 30, "parameters": SCHEMA}}
    for n in range(200)
]


def converse(runtimes, script, *, model=OLDER, tools=ANTHROPIC_TOOLS, session="s", request="refactor a.py"):
    """Run a conversation with Claude to its end. `runtimes` is called for each request, so that it can restart."""
    provider, messages = Model(script, thinks=True), [user(request)]
    while messages[-1]["content"]:
        runtime = runtimes()
        body = {"model": model, "max_tokens": 9, "messages": list(messages), "tools": tools}
        turn = runtime.before_request(body, session)
        response = provider.reply("anthropic", turn.request)
        runtime.after_llm_call(turn, response)
        assert turn.failure is None
        uses = [block["id"] for block in response["content"] if block["type"] == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": id, "content": "Unknown", "is_error": True} for id in uses]
        messages += [said(response["content"]), user(results)]
    return provider


def loaded(request):
    return [tool["name"] for tool in request["tools"] if not tool.get("defer_loading")]


@pytest.mark.parametrize("restarts", [False, True])
def test_deferred_tools_are_found_and_neither_the_list_nor_an_answer_changes(start, restarts):
    runtime = start()
    provider = converse(start if restarts else lambda: runtime, wants("bash", "widget_7", "send_fax"), model=BINDS)
    first, *_, last = provider.requests
    assert provider.called == ["bash", SEARCH_TOOL, "widget_7", SEARCH_TOOL, "send_fax"]
    assert all(request["tools"] == first["tools"] for request in provider.requests)
    assert (loaded(first), len(first["tools"])) == ([*EVERYDAY, SEARCH_TOOL], len(ANTHROPIC_TOOLS) + 1)
    (answer,) = last["messages"][4]["content"]
    assert (answer["content"], "is_error" in answer) == ([{"type": "tool_reference", "tool_name": "widget_7"}], False)


@pytest.mark.parametrize("tools", [ANTHROPIC_TOOLS, ANTHROPIC_TOOLS[3:]], ids=["coding", "catalogue"])
def test_without_a_store_the_messages_tell_the_choice(tools):
    provider = converse(lambda: Runtime(embeddings=None), wants("widget_57", "widget_58"), tools=tools)
    assert (provider.called[0], provider.called[-1]) == (SEARCH_TOOL, "widget_58")
    assert all(request["tools"] == provider.requests[0]["tools"] for request in provider.requests)


def test_without_a_store_nothing_is_deferred_for_a_model_that_binds():
    provider = converse(lambda: Runtime(embeddings=None), wants("widget_57"), model=BINDS)
    assert [request["tools"] for request in provider.requests] == [ANTHROPIC_TOOLS] * 2


def test_hidden_tools_are_chosen_from_the_first_message_after_a_restart():
    messages = [user("send a facsimile")]
    first = Runtime(embeddings=None).before_llm_call(messages, CATALOGUE)
    later = Runtime(embeddings=None).before_llm_call([*messages, said(), user("polish widget 57")], CATALOGUE)
    assert (later.tools, "widget_57" in names(later)) == (first.tools, False)


def test_a_subagent_with_its_parents_session_id_leaves_the_parents_list_alone(start):
    runtime, asked = start(), [[user("send a facsimile")], [user("polish widget 57")]]
    first = [runtime.before_llm_call(messages, CATALOGUE, "s").tools for messages in asked]
    later = [runtime.before_llm_call([*messages, said(), user("more")], CATALOGUE, "s").tools for messages in asked]
    assert (later, first[0] == first[1]) == (first, False)


def test_a_bound_conversation_that_began_in_shadow_mode_keeps_its_whole_list(start):
    runtimes = iter([start(shadow=True), start(), start()])
    provider = converse(lambda: next(runtimes), wants("bash", "widget_7"), model=BINDS)
    assert [request["tools"] for request in provider.requests] == [ANTHROPIC_TOOLS] * 3


@pytest.mark.parametrize(("model", "is_hidden"), [(OLDER, True), (BINDS, False), ("another-vendors", False)])
def test_without_deferral_tools_are_hidden_only_from_a_model_that_does_not_bind(start, model, is_hidden):
    runtime = start(defer_tools=False)
    provider = converse(lambda: runtime, wants("widget_57"), model=model)
    assert provider.called == [SEARCH_TOOL] * is_hidden + ["widget_57"]
    assert "defer_loading" not in json.dumps(provider.requests)


def test_an_agent_that_defers_is_left_alone_and_its_deferred_tools_cost_nothing(start):
    tools = [*ANTHROPIC_TOOLS[:-1], ANTHROPIC_TOOLS[-1] | {"defer_loading": True}]
    runtime = start(skills=[Skill("a", "b", "c")])
    turn, without = (runtime.before_llm_call([user("hi")], each) for each in (tools, tools[:-1]))
    assert (turn.tools, turn.chosen_tools, turn.tokens_before) == (tools, None, without.tokens_before)


def test_a_skill_follows_the_references_and_loaded_definitions_are_counted(start):
    runtime = start(skills=[Skill("faxing", "Cover sheets", "Always add one.")])
    provider = converse(lambda: runtime, [Use(SEARCH_TOOL, {"query": "send_fax faxing"})])
    result, skill = provider.requests[1]["messages"][-1]["content"]
    assert (result["content"][0]["tool_name"], skill["text"]) == ("send_fax", "Skill faxing:\nAlways add one.")
    large = [*ANTHROPIC_TOOLS, {"name": "huge_tool", "description": "word " * 4000, "input_schema": SCHEMA}]
    search = said([{"type": "tool_use", "id": "c", "name": SEARCH_TOOL, "input": {"query": "huge_tool"}}])
    asked = [user("refactor a.py"), search, user([{"type": "tool_result", "tool_use_id": "c", "content": ""}])]
    before, after = (start().before_llm_call(messages, large, "t") for messages in (asked[:1], asked))
    assert 5000 < after.tokens_after - before.tokens_after < 5200
    assert after.chosen_tools - before.chosen_tools == {"huge_tool"}


@pytest.mark.parametrize(("model", "defers"), [("gpt-5.4", True), ("gpt-5.2", False)])
def test_the_responses_api_searches_by_itself(start, model, defers):
    schema = {"type": "object", "properties": {"query": {"type": "string", "description": "Words. " * 100}}}
    tools = [{"type": "function", **tool["function"], "parameters": schema} for tool in OPENAI_TOOLS]
    request = start().before_request({"model": model, "input": "refactor a.py", "tools": tools}).request
    Model().reply("responses", request)
    deferred = sum("defer_loading" in tool for tool in request["tools"])
    last = request["tools"][-1]
    assert (deferred, last.get("name", last["type"])) == ((66, "tool_search") if defers else (0, SEARCH_TOOL))


def test_tools_called_often_are_kept_once_the_shared_prefix_has_expired(start, clock):
    def keeps_the_widget(session):
        runtime = start()
        return "widget_7" in loaded(converse(lambda: runtime, wants("widget_7"), session=session).requests[0])

    while_cached = [keeps_the_widget(session) for session in "abc"]
    clock.now += 4000
    assert (while_cached, keeps_the_widget("d")) == ([False] * 3, True)


def test_a_tool_that_ends_the_loop_stays(start):
    others = [{"name": name, "description": "Long. " * 99, "input_schema": SCHEMA} for name in ("final_result", "x")]
    tools = [*ANTHROPIC_TOOLS, *others]
    turn = start().before_llm_call([user("refactor a.py")], tools)
    assert names(turn) == [*EVERYDAY, "final_result", SEARCH_TOOL]


def searched(runtime, tools, count, **options):
    """Return the number of tools sent at first, and after each of `count` searches."""
    messages, sizes = [user("turn gear 3")], []
    for number in range(count + 1):
        sizes.append(len(runtime.before_llm_call(messages, tools, "s", **options).tools))
        messages = messages + used(SEARCH_TOOL, f"c{number}", "Unknown", '{"query": "something else"}')
    return sizes


def test_a_hidden_list_changes_twice_at_most_and_stays_within_openais_limit():
    first, second, *others = searched(Runtime(embeddings=None), MANY, 3)
    assert (first < 55, first < second < 110, others) == (True, True, [200, 200])
    assert max(searched(Runtime(embeddings=None), MANY, 9, model="gpt-5.2")) == 128


def test_hiding_stops_when_conversations_keep_searching_and_returns_when_they_settle(start, clock):
    runtime = start()

    def hides(session, called):
        messages = [user("turn gear 3")]
        first = runtime.before_llm_call(messages, MANY, session)
        for number, name in enumerate(called):
            messages += used(name, f"c{number}", "A long result. " * 200)
            turn = runtime.before_llm_call(messages, MANY, session)
        runtime.after_llm_call(turn, reply(said()))
        clock.now += 4000
        return SEARCH_TOOL in names(first)

    wandering = [hides(f"w{number}", ["gear_3"] * 5 + ["gear_199", "gear_198"]) for number in range(4)]
    settled = [hides(f"s{number}", ["gear_3"] * 7) for number in range(5)]
    assert (wandering[0], wandering[-1], settled[0], settled[-1]) == (True, False, False, True)


def test_hidden_tools_come_back_when_the_provider_holds_the_history(start):
    runtime, tools = start(), [{"type": "function", **tool["function"]} for tool in CATALOGUE]
    body = {"model": "gpt-5.2", "input": "send a facsimile", "tools": tools}
    first, second = (runtime.before_request(each, "s") for each in (body, body | {"previous_response_id": "r"}))
    assert (len(first.tools) < 30, second.tools[: len(tools)]) == (True, tools)


@pytest.mark.parametrize("damage", ["{", '{"key": "k", "tool_list": "l", "opening": "o", "first_calls": 7}'])
def test_the_files_hold_no_text_and_a_damaged_one_is_passed_over(start, tmp_path, damage):
    runtime = start()
    converse(lambda: runtime, [Use(SEARCH_TOOL, {"query": "hunter2"})], request="fix hunter2.py", session="hunter2")
    (path,) = (tmp_path / "runtime-tools").iterdir()
    assert "hunter2" not in path.name + path.read_text()
    path.write_text(damage)
    assert converse(start, wants("widget_7"), session="hunter2").called == [SEARCH_TOOL, "widget_7"]


class SlowEmbedder:
    """Finds the second of two documents closest, once it is allowed to finish."""

    def __init__(self):
        self.may_finish = threading.Event()

    def is_ready(self):
        return True

    def matrix(self, views):
        import numpy

        self.may_finish.wait(30)
        return numpy.array([[0.0], [1.0]])

    def vector(self, text):
        return [1.0]


def test_words_are_matched_until_the_documents_are_embedded():
    embedder = SlowEmbedder()
    index = Index([("", "apples"), ("", "pears")], embedder)
    meanwhile = index.similarity("apples")
    embedder.may_finish.set()
    assert (meanwhile, index.similarity("apples")) == (pytest.approx([1, 0]), [0, 1])


def test_requests_go_on_while_the_model_is_downloaded(start, model, monkeypatch):
    from metrics_agent_runtime import embeddings

    on_disk, has_arrived = embeddings._file, threading.Event()

    def download(name, choices, may_download):
        if not (may_download and has_arrived.wait(30)):
            raise FileNotFoundError(name)
        return on_disk(model, choices, False)

    monkeypatch.setattr(embeddings, "_file", download)
    runtime, asked, tools = start(embeddings="a/model", max_tools=1), [user("I'm hungry")], OPENAI_TOOLS[:9]
    before = runtime.before_llm_call(asked, tools, "a")
    has_arrived.set()
    runtime.wait_until_ready(tools)
    after = runtime.before_llm_call(asked, tools, "b")
    assert (before.matcher, before.failure) == ("lexical", None)
    assert (after.matcher, names(after)) == ("embeddings", ["book_table", SEARCH_TOOL])


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_finishes_the_work_of_its_parents_thread():
    parent, may_finish = os.getpid(), threading.Event()

    def work():
        if os.getpid() == parent:
            may_finish.wait(30)
        with native_step:
            return os.getpid()

    job = Job(work, "%s")
    if (child := os.fork()) == 0:
        signal.alarm(10)
        os._exit(0 if job.result(None) == os.getpid() else 1)
    may_finish.set()
    assert (os.waitpid(child, 0)[1], job.result(None)) == (0, parent)
