"""The OpenHands SDK's own conversation."""

import asyncio

from metrics_agent_runtime.frameworks.openhands import install
from openhands.sdk import LLM, Action, Agent, Conversation, Observation, Tool, ToolDefinition, register_tool
from openhands.sdk.tool import ToolExecutor

from tests.runtime.frameworks.cases import (
    DESCRIPTIONS,
    MODELS,
    OLDER_CLAUDE,
    SEARCHING_GPT,
    TASK,
    USES,
    case,
    report,
    same,
)  # isort: skip


class NoArguments(Action):
    pass


class Said(Observation):
    pass


class Executor(ToolExecutor):
    def __init__(self, name):
        self.name = name

    def __call__(self, action, conversation=None):
        return Said.from_text(next(tool() for tool in it.tools if tool.__name__ == self.name))


class OurTool(ToolDefinition):
    @classmethod
    def create(cls, *_, **__):
        return [cls(description=DESCRIPTIONS[cls.name], action_type=NoArguments, executor=Executor(cls.name))]


for name in DESCRIPTIONS:
    register_tool(name, type(f"Tool_{name}", (OurTool,), {"name": name, "__module__": __name__}))


def converse(it, api, mode):
    """Run a conversation to its end, and return its id."""
    vendor, tokens = "anthropic" if api == "anthropic" else "openai", []
    llm = LLM(
        model=f"{vendor}/{it.models[api]}",
        base_url=it.url(api),
        api_key="dummy",
        stream="streamed" in mode,
        num_retries=0,
        api_mode="responses" if api == "responses" else "chat",
    )
    agent = Agent(llm=llm, tools=[*(Tool(name=name) for name in DESCRIPTIONS), install(it.runtime)])
    conversation = Conversation(agent, workspace=".", visualizer=None, token_callbacks=[tokens.append])
    conversation.send_message(TASK)
    loop.run(conversation.arun()) if "async" in mode else conversation.run()
    same(conversation.state.execution_status.value, "finished")
    same([type(event).__name__ for event in conversation.state.events if "Error" in type(event).__name__], [])
    same((bool(tokens), "input" in it.provider.requests[0]), ("streamed" in mode, api == "responses"))
    same("finish" in it.provider.offered[0], True)
    conversation.close()
    return str(conversation.id)


loop = asyncio.Runner()
for api in MODELS:
    for mode in ("sync", "async", "streamed", "async streamed"):
        with case(f"{api} {mode}", model=OLDER_CLAUDE if api == "anthropic" else None) as it:
            it.check_searched(converse(it, api, mode))

with case("bound thinking", USES, thinks=True) as it:
    it.check_all_listed(converse(it, "anthropic", "sync"), besides=["finish", "think"])

with case("shadow", USES, shadow=True) as it:
    it.check_all_listed(converse(it, "chat", "sync"), besides=["finish", "think"])

with case("OpenAI's own search is not used, as OpenHands would forget it", model=SEARCHING_GPT) as it:
    it.check_searched(converse(it, "responses", "sync"))

report()
