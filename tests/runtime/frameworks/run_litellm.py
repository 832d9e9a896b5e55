"""LiteLLM, in the loop that its users write."""

from tests.runtime.frameworks.cases import OLDER_CLAUDE, SEARCHING_GPT, TASK, USES, WANTED, case, report, same  # isort: skip

import asyncio
from contextlib import suppress

import litellm
from metrics_agent_runtime.frameworks.litellm import wrap

NO_ARGUMENTS = {"type": "object", "properties": {}}
loop = asyncio.Runner()


def options_for(it, api):
    vendor = "anthropic" if api == "anthropic" else "openai"
    return {"model": f"{vendor}/{it.models[api]}", "api_base": it.url(api), "api_key": "dummy"}


async def read(stream):
    return [chunk async for chunk in await stream]


def ask(call, mode, *arguments, **options):
    """Return the response, or the chunks of its stream."""
    answer = call(*arguments, stream="streamed" in mode, litellm_session_id="s1", **options)
    if "async" in mode:
        return loop.run(read(answer) if "streamed" in mode else answer)
    return list(answer) if "streamed" in mode else answer


def result_of(it, name):
    return next((tool() for tool in it.tools if tool.__name__ == name), "Unknown tool")


def definitions(it):
    return [{"name": tool.__name__, "description": tool.__doc__, "parameters": NO_ARGUMENTS} for tool in it.tools]


def chat(it, call, mode, model, **options):
    messages = [{"role": "user", "content": TASK}]
    tools = [{"type": "function", "function": tool} for tool in definitions(it)]
    while True:
        response = ask(wrap(call, it.runtime), mode, model, messages, tools=tools, **options)
        if "streamed" in mode:
            same([chunk for chunk in response if getattr(chunk, "usage", None)], [])
            response = litellm.stream_chunk_builder(response)
        messages.append(message := response.choices[0].message)
        if not message.tool_calls:
            return message.content
        for used in message.tool_calls:
            messages.append({"role": "tool", "tool_call_id": used.id, "content": result_of(it, used.function.name)})


def respond(it, call, mode, **options):
    items, tools = [{"role": "user", "content": TASK}], [{"type": "function"} | tool for tool in definitions(it)]
    while True:
        response = ask(
            wrap(call, it.runtime), mode, input=items, tools=tools, **options or options_for(it, "responses")
        )
        response = response[-1].response if "streamed" in mode else response
        items += (output := response.model_dump(exclude_none=True)["output"])
        if (used := output[-1])["type"] != "function_call":
            return response.output_text
        items.append(
            {"type": "function_call_output", "call_id": used["call_id"], "output": result_of(it, used["name"])}
        )


for mode in ("sync", "async", "streamed", "async streamed"):
    for api in ("chat", "anthropic"):
        with case(f"{api} {mode}", model=OLDER_CLAUDE if api == "anthropic" else None) as it:
            call = litellm.acompletion if "async" in mode else litellm.completion
            same(chat(it, call, mode, **options_for(it, api)), "Done.")
            it.check_searched("s1")
    with case(f"responses {mode}", thinks=True) as it:
        same(respond(it, litellm.aresponses if "async" in mode else litellm.responses, mode), "Done.")
        it.check_searched("s1")

for mode in ("sync", "streamed"):
    # Behind the chat format nothing can be deferred, and a search would change the tools that the thinking is bound to.
    with case(f"bound thinking {mode}", USES, thinks=True) as it:
        chat(it, litellm.completion, mode, **options_for(it, "anthropic"))
        it.check_all_listed("s1")

for mode in ("sync", "async streamed"):
    with case(f"router {mode}") as it:
        router = litellm.Router(model_list=[{"model_name": "main", "litellm_params": options_for(it, "chat")}])
        chat(it, router.acompletion if "async" in mode else router.completion, mode, "main")
        it.check_searched("s1")

with case("router responses") as it:
    router = litellm.Router(model_list=[{"model_name": "main", "litellm_params": options_for(it, "responses")}])
    respond(it, router.aresponses, "async", model="main")
    it.check_searched("s1")

with case("a stream keeps its class, and the usage that was asked for", []) as it:
    messages, options = [{"role": "user", "content": TASK}], options_for(it, "chat")
    stream = wrap(litellm.completion, it.runtime)(
        messages=messages, stream=True, stream_options={"include_usage": True}, **options
    )
    same((isinstance(stream, litellm.CustomStreamWrapper), list(stream)[-1].usage.prompt_tokens), (True, 100))
    it.check_recorded()

for mode in ("sync", "async streamed"):
    with case(f"a refused request is sent again as it was, {mode}", USES) as it:
        it.provider.faults = [(400, {"error": {"message": "Unknown field"}}, {})]
        chat(it, litellm.acompletion if "async" in mode else litellm.completion, mode, **options_for(it, "chat"))
        same(({len(names) for names in it.provider.offered}, it.ran), ({len(it.tools)}, WANTED))
        same(it.rows("failure"), [("the provider refused the trimmed request",)] * 3)

with case("a request that fails saves nothing") as it:
    it.provider.answer = lambda call: (401, {"error": {"message": "No such key"}})
    with suppress(litellm.AuthenticationError):
        chat(it, litellm.completion, "sync", **options_for(it, "chat"))
    same(it.rows("usd_before, usd_after, input_tokens"), [(None, None, None)])

for mode in ("sync", "streamed"):
    with case(f"the provider's search {mode}", USES, thinks=True, model=SEARCHING_GPT) as it:
        respond(it, litellm.responses, mode)
        it.check_provider_searched("s1")

report()
