"""The adapter for the OpenHands SDK, which calls its models through LiteLLM.

agent = Agent(llm=llm, tools=[*tools, install(runtime)])
"""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

from openhands.sdk import Action, Observation, Tool, ToolDefinition, register_tool
from openhands.sdk.llm import llm
from openhands.sdk.tool import ToolAnnotations, ToolExecutor

from metrics_agent_runtime.frameworks.agent_runtime import PLACEHOLDER, AgentRuntime
from metrics_agent_runtime.frameworks.litellm import wrap
from metrics_agent_runtime.runtime import Runtime
from metrics_agent_runtime.search_tool import DESCRIPTION, SEARCH_TOOL

# OpenHands has no hook around a request, and copies and reloads its `LLM`s, so a subclass would get lost.
_CALLS = {
    name: getattr(llm, name)
    for name in ("litellm_completion", "litellm_acompletion", "litellm_responses", "litellm_aresponses")
}


def install(runtime: Runtime) -> Tool:
    """Trim the requests of every OpenHands agent in this process, and return the `find_tools` to add to an agent's tools.

    A later call replaces the runtime.
    """
    # OpenHands leaves OpenAI's own searches out of its history, so a deferred tool would be lost after each response.
    for_agents = AgentRuntime(runtime, may_defer_tools=False)
    for name, call in _CALLS.items():
        setattr(llm, name, wrap(call, for_agents))
    return Tool(name=SEARCH_TOOL)


class FindToolsAction(Action):
    query: str


class FindToolsObservation(Observation):
    pass


class _Executor(ToolExecutor):
    def __call__(self, action: FindToolsAction, conversation: Any = None) -> Observation:
        return FindToolsObservation.from_text(PLACEHOLDER)


class FindTools(ToolDefinition):
    name: ClassVar[str] = SEARCH_TOOL

    @classmethod
    def create(cls, *_: Any, **__: Any) -> Sequence[Self]:
        tool = cls(
            description=DESCRIPTION,
            action_type=FindToolsAction,
            observation_type=FindToolsObservation,
            executor=_Executor(),
            annotations=ToolAnnotations(readOnlyHint=True, destructiveHint=False, openWorldHint=False),
        )
        return [tool]


register_tool(SEARCH_TOOL, FindTools)
