"""The OpenAI Agents SDK's own runner."""

from tests.runtime.frameworks.cases import MODELS, SEARCHES, SEARCHING_GPT, TASK, USES, WANTED, case, report, same  # isort: skip

import asyncio

from agents import Agent, Runner, function_tool, set_default_openai_api, set_default_openai_client
from metrics_agent_runtime.frameworks import session
from metrics_agent_runtime.frameworks.openai_agents import find_tools, wrap
from openai import AsyncOpenAI

from tests.runtime.providers import Use


def start(it, api, search=(find_tools,), **options):
    set_default_openai_api({"chat": "chat_completions"}.get(api, api))
    set_default_openai_client(wrap(AsyncOpenAI(base_url=it.url(api), api_key="dummy"), it.runtime))
    tools = [*map(function_tool, it.tools), *search]
    return Agent(name="Shop", instructions="Be brief.", model=it.models[api], tools=tools, **options)


async def streamed(agent):
    result = Runner.run_streamed(agent, TASK)
    async for _ in result.stream_events():
        pass
    return result


RUNS = {
    "sync": lambda agent: Runner.run_sync(agent, TASK),
    "async": lambda agent: asyncio.run(Runner.run(agent, TASK)),
    "streamed": lambda agent: asyncio.run(streamed(agent)),
}
for api in ("chat", "responses"):
    for mode, run in RUNS.items():
        with case(f"{api} {mode}", thinks=True) as it, session("s1"):
            same(run(start(it, api)).final_output, "Done.")
            it.check_searched("s1")

with case("shadow", USES, shadow=True) as it:
    RUNS["async"](start(it, "responses"))
    it.check_all_listed()

with case("an agent without find_tools", USES) as it:
    RUNS["async"](start(it, "responses", search=()))
    it.check_all_listed()

with case("a handoff is never hidden", [*SEARCHES, *USES, Use("transfer_to_zoo")]) as it:
    zoo = Agent(name="Zoo", model=MODELS["responses"], tools=[find_tools])
    same(RUNS["async"](start(it, "responses", handoffs=[zoo])).last_agent.name, "Zoo")
    same("transfer_to_zoo" in it.provider.offered[0], True)
    it.check_searched()

with case("OpenAI's own search is not used, as the SDK would fail at what it finds", model=SEARCHING_GPT) as it:
    RUNS["async"](start(it, "responses"))
    it.check_searched()

with case("an agent that stops at its first tool", [USES]) as it:
    result = RUNS["async"](start(it, "responses", tool_use_behavior="stop_on_first_tool"))
    same(result.final_output, "water_lawn has run")
    it.check_all_listed()

with case("the provider holds the history", [SEARCHES[0], *USES]) as it:
    asyncio.run(Runner.run(start(it, "responses"), TASK, auto_previous_response_id=True))
    it.check_recorded()
    same(([set(WANTED) <= set(names) for names in it.provider.offered], it.ran), ([False, True, True, True], WANTED))

report()
