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
    return AgentRuntime(runtime).wrap(client)


async def _search(context: Any, arguments: str) -> str:
    return PLACEHOLDER


find_tools = FunctionTool(SEARCH_TOOL, DESCRIPTION, dict(SCHEMA), _search, strict_json_schema=False)
