"""LangChain's own agent."""

from tests.runtime.frameworks.cases import MODELS, SEARCHES, SEARCHING_GPT, TASK, USES, case, report, same  # isort: skip

import asyncio

from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from metrics_agent_runtime.frameworks.langchain import TrimRequests
from pydantic import BaseModel

from tests.runtime.providers import Use

ASKED = {"messages": [{"role": "user", "content": TASK}]}
THREAD = {"configurable": {"thread_id": "s1"}}


def model_for(it, api):
    options = {"model": it.models[api], "base_url": it.url(api), "api_key": "dummy"}
    return ChatAnthropic(**options) if api == "anthropic" else ChatOpenAI(use_responses_api=api != "chat", **options)


def start(it, model, tools=None, **options):
    middleware = [TrimRequests(it.runtime)]
    return create_agent(model, tools or it.tools, system_prompt="Be brief.", middleware=middleware, **options)


def streamed(agent):
    return [part for kind, part in agent.stream(ASKED, THREAD, stream_mode=["messages", "values"]) if kind == "values"][
        -1
    ]


async def streamed_async(agent):
    parts = agent.astream(ASKED, THREAD, stream_mode=["messages", "values"])
    return [part async for kind, part in parts if kind == "values"][-1]


RUNS = {
    "sync": lambda agent: agent.invoke(ASKED, THREAD),
    "async": lambda agent: loop.run(agent.ainvoke(ASKED, THREAD)),
    "streamed": streamed,
    "async streamed": lambda agent: loop.run(streamed_async(agent)),
}
loop = asyncio.Runner()
for api in MODELS:
    for mode, run in RUNS.items():
        with case(f"{api} {mode}", thinks=True) as it:
            same(run(start(it, model_for(it, api), checkpointer=InMemorySaver()))["messages"][-1].text, "Done.")
            same({bool(request.get("stream")) for request in it.provider.requests}, {"streamed" in mode})
            it.check_searched("s1")

with case("shadow", USES, shadow=True) as it:
    start(it, model_for(it, "chat")).invoke(ASKED)
    it.check_all_listed()


class Zoo(BaseModel):
    lions: int


with case("the output tool is never hidden", [*SEARCHES, *USES, Use("Zoo", {"lions": 7})]) as it:
    state = start(it, model_for(it, "chat"), response_format=ToolStrategy(Zoo)).invoke(ASKED)
    same((state["structured_response"], "Zoo" in it.provider.offered[0]), (Zoo(lions=7), True))
    it.check_searched()

with case("an agent inside another has its own session", [Use("ask"), *SEARCHES, *USES]) as it:
    inner = start(it, model_for(it, "chat"))
    ask = tool("ask", description="Ask a colleague")(lambda: inner.invoke(ASKED)["messages"][-1].text)
    start(it, model_for(it, "chat"), [ask], checkpointer=InMemorySaver()).invoke(ASKED, THREAD)
    first, *nested, last = (session for (session,) in it.rows("session_id"))
    same((first, last, len(nested), len(set(nested)), nested[0].startswith("s1|")), ("s1", "s1", 5, 1, True))


class OtherModel(GenericFakeChatModel):
    listed: int = 0

    def bind_tools(self, tools, **_):
        self.listed = len(tools)
        return self


with case("another provider") as it:
    model = OtherModel(messages=iter(["Done."]))
    start(it, model).invoke(ASKED)
    same((model.listed, ["OtherModel unchanged" in warning for warning in it.warnings]), (len(it.tools), [True]))

for mode in ("sync", "streamed"):
    with case(f"the provider's search {mode}", USES, thinks=True, model=SEARCHING_GPT) as it:
        RUNS[mode](start(it, model_for(it, "responses"), checkpointer=InMemorySaver()))
        it.check_provider_searched("s1")

report()
