"""Pydantic AI's own agent."""

from tests.runtime.frameworks.cases import SEARCHES, SEARCHING_GPT, TASK, USES, WANTED, case, report, same  # isort: skip

import asyncio

from metrics_agent_runtime.frameworks.pydantic_ai import TrimRequests
from pydantic_ai import Agent, ToolOutput
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.models.test import TestModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from tests.runtime.providers import Use

KINDS = {
    "chat": (OpenAIChatModel, OpenAIProvider),
    "responses": (OpenAIResponsesModel, OpenAIProvider),
    "anthropic": (AnthropicModel, AnthropicProvider),
}


def model_for(it, api):
    model, provider = KINDS[api]
    return model(it.models[api], provider=provider(base_url=it.url(api), api_key="dummy"))


def start(it, model, **options):
    return Agent(model, instructions="Be brief.", tools=it.tools, capabilities=[TrimRequests(it.runtime)], **options)


async def streamed(agent):
    async with agent.run_stream(TASK, conversation_id="s1") as result:
        return await result.get_output()


RUNS = {
    "sync": lambda agent: agent.run_sync(TASK, conversation_id="s1").output,
    "async": lambda agent: asyncio.run(agent.run(TASK, conversation_id="s1")).output,
    "streamed": lambda agent: asyncio.run(streamed(agent)),
}
for api in KINDS:
    for mode, run in RUNS.items():
        with case(f"{api} {mode}", thinks=True) as it:
            same(run(start(it, model_for(it, api))), "Done.")
            it.check_searched("s1")

with case("shadow", USES, shadow=True) as it:
    RUNS["async"](start(it, model_for(it, "anthropic")))
    it.check_all_listed("s1")

with case("the output tool is never hidden", [*SEARCHES, *USES, Use("zoo", {"response": 7})]) as it:
    same(RUNS["async"](start(it, model_for(it, "chat"), output_type=ToolOutput(int, name="zoo"))), 7)
    same("zoo" in it.provider.offered[0], True)
    it.check_searched("s1")

with case("fallback models") as it:
    RUNS["async"](start(it, FallbackModel(model_for(it, "chat"), model_for(it, "anthropic"))))
    it.check_searched("s1")

with case("a refused request is sent again as it was, and so is the rest", USES, thinks=True) as it:
    it.provider.faults = [(400, {"type": "error", "error": {"message": "defer_loading: unknown field"}}, {})]
    same(RUNS["async"](start(it, model_for(it, "anthropic"))), "Done.")
    same((it.provider.refusals, len(it.provider.calls), it.ran), ([], 4, WANTED))

with case("a second run goes on with the conversation", [*SEARCHES, *USES, "Done.", USES[0]], thinks=True) as it:
    agent = start(it, model_for(it, "anthropic"))
    first = agent.run_sync(TASK)
    agent.run_sync("Once more", message_history=first.all_messages())
    it.check_recorded(first.conversation_id)
    same((it.provider.offered[-1], it.ran), (it.provider.offered[2], [*WANTED, WANTED[0]]))

with case("another provider") as it:
    model = TestModel(call_tools=[])
    RUNS["async"](start(it, model))
    same(len(model.last_model_request_parameters.function_tools), len(it.tools))
    same(["TestModel unchanged" in warning for warning in it.warnings], [True])

for mode in ("async", "streamed"):
    with case(f"the provider's search {mode}", USES, thinks=True, model=SEARCHING_GPT) as it:
        RUNS[mode](start(it, model_for(it, "responses")))
        it.check_provider_searched("s1")

report()
