"""`Runtime.wrap` with the real SDKs, against the stand-in providers."""

import asyncio
import inspect
import sqlite3
from contextlib import closing

import pytest
from metrics_agent_runtime import SEARCH_TOOL, Memory, StreamRecorder, shapes

from tests.runtime.conftest import ANTHROPIC_TOOLS, OPENAI_TOOLS, user
from tests.runtime.providers import APIS, Model, Provider, Use

ASKED = [user("refactor a.py")]
REQUESTS = {
    "anthropic": {"model": "claude-opus-4-6", "max_tokens": 9, "messages": ASKED},
    "chat": {"model": "gpt-5", "messages": ASKED},
    "responses": {"model": "gpt-5", "input": "refactor a.py"},
}
MEMORY = Memory("The shop sells soap.", "core")
COUNTED = (100, 70, 5, None)
REFUSAL = (400, {"error": {"message": "No."}})


def client_for(api, provider, is_async=False):
    if api == "anthropic":
        import anthropic

        make, url = anthropic.AsyncAnthropic if is_async else anthropic.Anthropic, provider.url
    else:
        import openai

        make, url = openai.AsyncOpenAI if is_async else openai.OpenAI, f"{provider.url}/v1"
    return make(base_url=url, api_key="dummy", max_retries=0)


def endpoint(api, client):
    return client.messages if api == "anthropic" else client.chat.completions if api == "chat" else client.responses


def rows(runtime, tmp_path, columns="input_tokens, cache_read_tokens, output_tokens, failure"):
    runtime.close()
    with closing(sqlite3.connect(tmp_path / "runtime.db")) as connection:
        return connection.execute(f"SELECT {columns} FROM requests ORDER BY rowid").fetchall()


async def done(value):
    return await value if inspect.isawaitable(value) else value


async def read(stream):
    return [event async for event in stream] if hasattr(stream, "__aiter__") else list(stream)


async def within(manager, use):
    if hasattr(manager, "__aenter__"):
        async with manager as entered:
            return await done(use(entered))
    with manager as entered:
        return await done(use(entered))


async def call_in_every_way(api, client):
    """Return what each way of calling gives the caller."""
    own, request = endpoint(api, client), REQUESTS[api]
    got = [
        await done(own.create(**request)),
        await done(own.parse(**request)),
        await done(endpoint(api, client.with_options(timeout=9)).create(**request)),
        await done((await done(own.with_raw_response.create(**request))).parse()),
        await within(own.with_streaming_response.create(**request), lambda raw: raw.parse()),
        *await read(await done(own.create(**request, stream=True))),
        *await read(await done((await done(own.with_raw_response.create(**request, stream=True))).parse())),
    ]
    helped = await within(own.stream(**request), read)
    await done(client.close())
    return [item.to_dict(warnings=False) for item in got], [event.type for event in helped]


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_every_way_of_calling_is_trimmed_and_recorded_and_returns_the_same(start, tmp_path, api, is_async):
    runtime = start(memories=[MEMORY])
    with Provider() as plain, Provider() as provider:
        expected = asyncio.run(call_in_every_way(api, client_for(api, plain, is_async)))
        client = runtime.wrap(runtime.wrap(client_for(api, provider, is_async)))
        assert asyncio.run(call_in_every_way(api, client)) == expected
    assert [str(request).count(MEMORY.text) for request in provider.requests] == [1] * 8
    assert rows(runtime, tmp_path) == [COUNTED] * 8


def test_parse_takes_strict_tools_and_a_search(start):
    closed = {"type": "object", "properties": {}, "additionalProperties": False}
    tools = [tool | {"function": tool["function"] | {"strict": True, "parameters": closed}} for tool in OPENAI_TOOLS]
    runtime, search = start(max_tools=5), Use(SEARCH_TOOL, {"query": "fax"})
    with Provider([search, search]) as provider, client_for("chat", provider) as client:
        turn = runtime.before_llm_call(ASKED, tools)
        by_hand = client.chat.completions.parse(model="gpt-5", messages=turn.messages, tools=turn.tools)
        wrapped = runtime.wrap(client).chat.completions.parse(**REQUESTS["chat"], tools=tools)
    assert [SEARCH_TOOL in offered for offered in provider.offered] == [True, True]
    assert [reply.choices[0].message.tool_calls[0].function.name for reply in (by_hand, wrapped)] == [SEARCH_TOOL] * 2


def test_a_refused_request_is_sent_again_as_it_came(start, tmp_path):
    import anthropic

    runtime, request = start(memories=[MEMORY]), REQUESTS["anthropic"] | {"tools": ANTHROPIC_TOOLS}
    with Provider() as provider, runtime.wrap(client_for("anthropic", provider), lambda: "s") as client:
        provider.faults = [REFUSAL, REFUSAL, (429, {}), REFUSAL]
        for error in (anthropic.BadRequestError, anthropic.RateLimitError):
            with pytest.raises(error):
                client.messages.create(**request)
        client.beta.messages.create(**request)
        client.messages.create(**request)
    assert (len(provider.calls), provider.requests) == (6, [request, request])
    refused = "the provider refused the trimmed request"
    assert rows(runtime, tmp_path, "session_id, input_tokens, usd_after, failure") == [
        *[("s", None, None, None)] * 2,
        *[("s", 100, None, refused)] * 2,
    ]


def test_the_caller_gets_the_real_error_when_thinking_is_bound_to_our_changes(start):
    import anthropic

    request = REQUESTS["anthropic"] | {"model": "claude-fable-5-1", "tools": ANTHROPIC_TOOLS}
    with Provider(thinks=True) as provider, start().wrap(client_for("anthropic", provider)) as client:
        messages = [*ASKED, {"role": "assistant", "content": client.messages.create(**request).content}, user("More")]
        provider.faults = [(400, {"error": {"message": "prompt is too long"}})]
        with pytest.raises(anthropic.BadRequestError, match="too long"):
            client.messages.create(**request | {"messages": messages})
        assert client.messages.create(**request | {"messages": messages}).content[-1].text == "Done."
    assert len(provider.refusals) == 1


def test_usage_is_shown_to_who_asks_and_not_asked_of_a_server_that_refuses(start, tmp_path, caplog):
    runtime = start(memories=[MEMORY])
    with Provider() as provider, runtime.wrap(client_for("chat", provider)) as client:

        def stream(**more):
            return list(client.chat.completions.create(**REQUESTS["chat"], stream=True, **more))

        assert stream(extra_body={"stream_options": {"include_usage": True}})[-1].usage.prompt_tokens == 100
        provider.faults = [(400, {"error": {"message": "Unknown parameter: stream_options"}})]
        assert stream()[-1].choices and stream()[-1].choices
    assert (len(provider.calls), [MEMORY.text in str(request) for request in provider.requests]) == (4, [True] * 3)
    assert rows(runtime, tmp_path, "input_tokens") == [(100,), (None,), (None,)]
    assert caplog.text.count("no usage") == 1


def test_other_calls_and_other_objects_are_left_alone(start, tmp_path):
    runtime = start(memories=[MEMORY])
    with Provider() as provider, runtime.wrap(client_for("anthropic", provider)) as client:
        provider.faults = [(200, {"input_tokens": 3})]
        assert client.messages.count_tokens(model="claude-opus-4-6", messages=ASKED).input_tokens == 3
    assert (b"soap" in provider.calls[0].body, runtime.health()["requests"]) == (False, 0)
    with pytest.raises(TypeError, match="client, not dict"):
        runtime.wrap({})


def test_a_raw_stream_is_not_consumed_and_is_warned_of(start, tmp_path, caplog):
    runtime = start()
    with Provider() as provider, client_for("chat", provider) as client:
        stream = client.chat.completions.create(**REQUESTS["chat"], stream=True)
        runtime.after_llm_call(runtime.before_llm_call(ASKED), stream)
        assert "".join(chunk.choices[0].delta.content or "" for chunk in stream) == "Done."
    assert (rows(runtime, tmp_path), caplog.text.count("no usage")) == ([(None,) * 4], 1)


@pytest.mark.parametrize("api", APIS)
def test_a_recorded_stream_reads_as_the_whole_response(api):
    body = REQUESTS[api] | {"stream": True, "stream_options": {"include_usage": api == "chat"} if api == "chat" else {}}
    response = Model([[Use("a", {"x": 1}), Use("b")]], thinks=True).reply(api, body)
    recorder = StreamRecorder()
    for event in (None, 7, {"usage": 7}, *APIS[api].events(body, response)):
        recorder.add(event)
    calls, usage = shapes.read_response(recorder.response)
    assert [(call.name, call.arguments) for call in calls] == [("a", '{"x": 1}'), ("b", "{}")]
    assert usage == shapes.read_response(response)[1]
    assert (usage.input_tokens, usage.cache_read_tokens, usage.output_tokens, usage.model) == (
        100,
        70,
        5,
        body["model"],
    )
