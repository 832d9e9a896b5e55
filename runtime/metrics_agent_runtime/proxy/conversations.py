"""Tells apart the conversations that pass through the proxy."""

import hashlib
import json
import re
from email.message import Message
from typing import Any

from metrics_agent_runtime import shapes

# `metadata.user_id` is JSON with a `session_id`, or in older versions of Claude Code ends in `_session_ID`.
_SESSION = re.compile(r'(?:"session_id":\s*"|_session_)([0-9a-f-]{36})')


def conversation_id(request: dict[str, Any], headers: Message) -> str:
    """Return "SESSION/HASH", or only the hash if the client names no session. It holds no text and no account.

    A session of Claude Code has many conversations: its own, a new one after each compaction, its subagents', and
    side calls such as the one for a title. They differ in the agent, in the first message, or in having no tools.
    A call that continues a conversation, such as the one for its summary, gets its id and so shares its cache.
    """
    user = str(shapes.get(request.get("metadata"), "user_id") or "")
    named = _SESSION.search(user) or _SESSION.search(f"_session_{headers.get('X-Claude-Code-Session-Id')}")
    # Within a session the system prompt is no guide, since its first line can differ in each request.
    owner = named[1] if named else [user, _texts(request.get("system"))]
    opening = [_texts(shapes.get(message, "content")) for message in request["messages"][:1]]
    marks = [owner, headers.get("X-Claude-Code-Agent-Id"), opening, bool(request.get("tools"))]
    digest = hashlib.blake2s(json.dumps(marks).encode(), digest_size=4 if named else 8).hexdigest()
    return f"{named[1]}/{digest}" if named else digest


def _texts(content: Any) -> list[Any]:
    """Return the text of each block. A message with a cache mark is a list, and a string once the mark moves on."""
    return [shapes.get(block, "text") for block in content] if isinstance(content, list) else [content]
