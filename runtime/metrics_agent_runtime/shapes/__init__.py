"""Reads and rewrites messages, tools and responses, as dicts or as the SDKs' objects.

It knows three APIs: OpenAI's Chat Completions and Responses, and Anthropic's Messages.
"""

from metrics_agent_runtime.shapes.fields import as_dict, compact_json, get
from metrics_agent_runtime.shapes.messages import Call, Message, read_message, with_results
from metrics_agent_runtime.shapes.replies import Usage, read_response
from metrics_agent_runtime.shapes.tools import tool_like, tool_part

__all__ = [
    "Call",
    "Message",
    "Usage",
    "as_dict",
    "compact_json",
    "get",
    "read_message",
    "read_response",
    "tool_like",
    "tool_part",
    "with_results",
]
