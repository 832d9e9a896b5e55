"""Sends a model only what a request needs.

runtime = Runtime(store="runtime.db")
turn = runtime.before_llm_call(messages, tools, session_id="s1")
response = client.chat.completions.create(model=model, messages=turn.messages, tools=turn.tools)
runtime.after_llm_call(turn, response)
"""

from metrics_agent_runtime.intents import Intent
from metrics_agent_runtime.memory import Memory
from metrics_agent_runtime.policy import Policy
from metrics_agent_runtime.prompt_cache import Prices
from metrics_agent_runtime.runtime import Runtime
from metrics_agent_runtime.search_tool import SEARCH_TOOL
from metrics_agent_runtime.skills import Skill
from metrics_agent_runtime.streams import StreamRecorder
from metrics_agent_runtime.turn import Turn

__version__ = "0.2.0"
__all__ = ["SEARCH_TOOL", "Intent", "Memory", "Policy", "Prices", "Runtime", "Skill", "StreamRecorder", "Turn"]
