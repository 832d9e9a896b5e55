"""The adapter for LangChain's agents.

agent = create_agent(model, tools, middleware=[TrimRequests(runtime)])
"""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.agents.structured_output import AutoStrategy, ToolStrategy
from langchain_core.tools import StructuredTool

from metrics_agent_runtime import shapes
from metrics_agent_runtime.frameworks.agent_runtime import PLACEHOLDER, AgentRuntime, session
from metrics_agent_runtime.runtime import Runtime
from metrics_agent_runtime.search_tool import DESCRIPTION, SCHEMA, SEARCH_TOOL

# Where `ChatOpenAI` and `ChatAnthropic` keep their clients.
_CLIENTS = ("root_client", "root_async_client", "_client", "_async_client")


class TrimRequests(AgentMiddleware):
    """Trims the requests of an agent whose model has an OpenAI or Anthropic client. Its thread is the session.

    List it after any middleware that swaps the model.
    """

    def __init__(self, runtime: Runtime) -> None:
        super().__init__()
        self._runtime = AgentRuntime(runtime)
        self.tools = [StructuredTool(name=SEARCH_TOOL, description=DESCRIPTION, args_schema=SCHEMA, func=_search)]

    def wrap_model_call(self, request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse]) -> ModelResponse:
        with self._trimming(request) as prepared:
            return handler(prepared)

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        with self._trimming(request) as prepared:
            return await handler(prepared)

    @contextmanager
    def _trimming(self, request: ModelRequest) -> Iterator[ModelRequest]:
        if not self._runtime.wrap_clients_of(request.model, _CLIENTS):
            request = request.override(tools=[tool for tool in request.tools if tool is not self.tools[0]])
        with session(_session_id(request), _output_tools(request.response_format)):
            yield request


def _search(**_: Any) -> str:
    return PLACEHOLDER


def _session_id(request: ModelRequest) -> str | None:
    """Return the thread's id. An agent that runs inside another has the same thread, so its place is added."""
    where = shapes.get(request, "runtime", "execution_info")
    if (thread := shapes.get(where, "thread_id")) is None:
        return None
    outer_steps = where.checkpoint_ns.split("|")[:-1]
    return "|".join([str(thread), *outer_steps])


def _output_tools(strategy: Any) -> list[str]:
    """Return the names of the tools with which the model gives a structured response."""
    if isinstance(strategy, AutoStrategy):
        strategy = ToolStrategy(strategy.schema)
    return [spec.name for spec in strategy.schema_specs] if isinstance(strategy, ToolStrategy) else []
