"""The adapter for Pydantic AI.

agent = Agent(model, tools=tools, capabilities=[TrimRequests(runtime)])
"""

from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager
from typing import Any

from pydantic_ai import FunctionToolset, RunContext, Tool
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelMessage
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.tools import ToolDefinition

from metrics_agent_runtime.frameworks.agent_runtime import PLACEHOLDER, AgentRuntime, session
from metrics_agent_runtime.runtime import Runtime
from metrics_agent_runtime.search_tool import DESCRIPTION, SCHEMA, SEARCH_TOOL

# With these, Pydantic AI lets the model reach the tools that the user has deferred.
_OWN_SEARCHES = ("search_tools", "load_capability")


class TrimRequests(AbstractCapability):
    """Trims the requests of an agent whose model has an OpenAI or Anthropic client. Its conversation is the session."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = AgentRuntime(runtime)
        tool = Tool.from_schema(_search, SEARCH_TOOL, DESCRIPTION, SCHEMA)
        tool.prepare = self._offer_search
        self._toolset = FunctionToolset([tool], id="metrics_agent_runtime")

    @classmethod
    def get_serialization_name(cls) -> None:
        """Return None, as a runtime cannot be written in an agent's spec."""

    def get_toolset(self) -> FunctionToolset:
        return self._toolset

    def get_wrapper_model(self, model: Model) -> Model:
        self._wrap_clients(model)
        return _InSession(model)

    async def _offer_search(self, ctx: RunContext, definition: ToolDefinition) -> ToolDefinition | None:
        return definition if self._wrap_clients(ctx.model) else None

    def _wrap_clients(self, model: Any) -> bool:
        """Wrap the model's client, or those of a `FallbackModel`'s models, and return whether each had one."""
        has_client = [self._runtime.wrap_clients_of(each, ["client"]) for each in getattr(model, "models", [model])]
        return all(has_client)


class _InSession(WrapperModel):
    """Names the session around each request. A capability's hooks cannot, as another task opens a stream."""

    async def request(self, messages: list[ModelMessage], model_settings: Any, model_request_parameters: Any) -> Any:
        with _session_of(messages, model_request_parameters):
            return await super().request(messages, model_settings, model_request_parameters)

    @asynccontextmanager
    async def request_stream(
        self, messages: list[ModelMessage], model_settings: Any, model_request_parameters: Any, run_context: Any = None
    ) -> AsyncIterator[Any]:
        opening = super().request_stream(messages, model_settings, model_request_parameters, run_context)
        async with AsyncExitStack() as stack:
            with _session_of(messages, model_request_parameters):
                stream = await stack.enter_async_context(opening)
            yield stream


def _session_of(messages: list[ModelMessage], parameters: ModelRequestParameters) -> AbstractContextManager[None]:
    conversation = next((message.conversation_id for message in reversed(messages) if message.conversation_id), None)
    return session(conversation, [*_OWN_SEARCHES, *(tool.name for tool in parameters.output_tools)])


async def _search(**_: Any) -> str:
    return PLACEHOLDER
