"""The adapter for the OpenAI Agents SDK.

set_default_openai_client(wrap(AsyncOpenAI(), runtime))
agent = Agent(name="Shop", tools=[*tools, find_tools])
"""

from typing import Any

from agents import FunctionTool

from metrics_agent_runtime.clients import Client
from metrics_agent_runtime.frameworks.agent_runtime import PLACEHOLDER, AgentRuntime
from metrics_agent_runtime.runtime import Runtime
from metrics_agent_runtime.search_tool import DESCRIPTION, SCHEMA, SEARCH_TOOL


def wrap(client: Client, runtime: Runtime) -> Client:
    """Make an `AsyncOpenAI` trim its requests, and return it. Only an agent that has `find_tools` gets tools hidden."""
    # OpenAI calls a deferred function under a namespace, where the SDK looks only for the tools that it deferred itself.
    return AgentRuntime(runtime, may_defer_tools=False).wrap(client)


async def _search(context: Any, arguments: str) -> str:
    return PLACEHOLDER


def _goes_on_after_a_tool(context: Any, agent: Any) -> bool:
    """Return False for an agent that takes its first tool's result for the answer. That would be the search's."""
    return getattr(agent, "tool_use_behavior", None) != "stop_on_first_tool"


find_tools = FunctionTool(
    SEARCH_TOOL, DESCRIPTION, dict(SCHEMA), _search, strict_json_schema=False, is_enabled=_goes_on_after_a_tool
)
