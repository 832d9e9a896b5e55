"""The fields that are read from the lines of Claude Code's transcripts."""

from typing import Annotated, Any

from msgspec import Meta, Raw, Struct, field

from collectors.agent_logs.claude_code_usage import Count, Usage
from collectors.agent_logs.parsing.lines import Name

NULL = Raw(b"null")


class Block(Struct, gc=False):
    type: str = ""
    id: Name | None = None
    name: Name | None = None
    input: Raw = NULL
    tool_use_id: str | None = None
    is_error: bool | None = None
    content: Raw = NULL
    text: Raw = NULL


class Message(Struct, gc=False):
    id: Name | None = None
    model: Name | None = None
    stop_reason: str | None = None
    usage: Usage | None = None
    content: list[Block] | str | None = None


class Progress(Struct, rename="camel", gc=False):
    type: str = ""
    agent_id: Name | None = None
    message: Raw = NULL


class _Sent(Struct, gc=False):
    model: Name | None = None


class Answer(Struct, gc=False):
    request_id: Name | None = field(default=None, name="requestId")
    model: Name | None = None
    stop_reason: str | None = None
    usage: Usage | None = None


class SideCall(Struct, gc=False):
    sent: _Sent | None = None
    came: Answer | None = None


class SearchResult(Struct, rename="camel", gc=False):
    search_count: Count | None = None
    results: list[Any] = []


class Line(Struct, rename="camel", gc=False):
    type: str = ""
    uuid: Name | None = None
    parent_uuid: Any = None
    version: Any = None
    session_id: Name | None = None
    agent_id: Name | None = None
    request_id: Name | None = None
    timestamp: Name | None = None
    cwd: Name | None = None
    git_branch: Name | None = None
    is_sidechain: bool | None = None
    is_meta: Any = None
    slug: Any = None
    ai_title: Any = None
    custom_title: Any = None
    plan_content: Raw = NULL
    is_compact_summary: Any = None
    is_api_error_message: bool | None = None
    cost_usd: float | None = field(default=None, name="costUSD")
    message: Message | str | None = None
    data: Progress | str | list[Any] | None = None
    attachment: Raw = NULL
    tool_use_result: Raw = NULL
    pr_number: Annotated[int, Meta(ge=0, le=10**9)] | None = None
    pr_repository: Name | None = None
    pr_url: Name | None = None
