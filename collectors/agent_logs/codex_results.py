"""Reads what became of one of Codex's tool calls, from its output or from the item that reports it."""

import re
import shlex
from typing import Any

from msgspec import Raw, Struct

from collectors.agent_logs.codex_records import Item, get_nested
from collectors.agent_logs.parsing import lines, tools
from collectors.agent_logs.parsing.edits import Change, diff_change
from collectors.common import jsonl, values

NAMES = tools.USUAL_NAMES._replace(
    shell={"exec_command", "shell", "shell_command", "local_shell", "container.exec", "user_shell"},
    poll={*tools.USUAL_NAMES.poll, "sleep", "clock__sleep", "list_agents"},
)
# The tool behind each kind of item and end event. MCP's and a client's own tools are named by the item.
ITEM_TOOLS = {
    **dict.fromkeys(("CommandExecution", "exec_command_end"), "exec_command"),
    **dict.fromkeys(("FileChange", "patch_apply_end"), "apply_patch"),
    **dict.fromkeys(("WebSearch", "web_search_end"), "web_search"),
    **dict.fromkeys(("ImageView", "view_image_tool_call"), "view_image"),
    **dict.fromkeys(("McpToolCall", "mcp_tool_call_end", "DynamicToolCall"), ""),
}
_HEADER_CHARACTERS = 300
_STATUS = re.compile(r"(?:Process exited with code|Exit code:) (-?\d{1,12})|Process running with session ID (\d+)")
_REFUSAL = re.compile(
    r"(?:exec command|patch) rejected|(?:Wall time[^\n]*\n)?aborted|user (?:rejected|cancelled) MCP"
    r'|(?:exec_command|Script) failed.*?Rejected\(\\?"(?:rejected by user|This action was rejected)',
    re.DOTALL,
)
FAILURE = re.compile(
    r"(?:exec_command|write_stdin|apply_patch verification|tool call) (?:failed|error)|failed to parse function arguments"
    r"|unsupported (?:custom tool )?call|execution error|Script (?:failed|terminated)"
)
_SHELL_OPTION = re.compile(r"-\w*c|-command|/c", re.IGNORECASE)


class Output(Struct, gc=False):
    text: str
    exit_code: int | None = None
    # Set while the command is still running. `write_stdin` asks for the rest by this id.
    process: str | None = None

    @property
    def outcome(self) -> str:
        if _REFUSAL.match(self.text, 0, _HEADER_CHARACTERS):
            return "refused"
        return "failed" if self.exit_code or FAILURE.match(self.text) else "ok"


class Report(Struct, gc=False):
    """An item or end event, in the terms of a tool call."""

    tool: str
    arguments: Any
    outcome: str
    raw_output: Raw

    def output(self) -> str:
        return _text(jsonl.parse_value(bytes(self.raw_output)))

    def changes(self) -> list[Change]:
        if self.tool != "apply_patch":
            return tools.changes_of(self.tool, self.arguments, NAMES)
        by_path = jsonl.parse_value(bytes(self.arguments))
        return [_change(*pair) for pair in by_path.items()] if isinstance(by_path, dict) else []


def read_output(raw: Raw) -> Output:
    value = jsonl.parse_value(bytes(raw))
    wrapper = tools.decoded(value) if isinstance(value, str) and value.startswith("{") else value
    if isinstance(wrapper, dict) and "metadata" in wrapper:
        return Output(str(wrapper.get("output", "")), values.whole_number(get_nested(wrapper, "metadata", "exit_code")))
    text = value if isinstance(value, str) else _text(value)
    found = _STATUS.search(text, 0, _HEADER_CHARACTERS)
    return Output(text, int(found[1]) if found[1] else None, found[2]) if found else Output(text)


def read_item(item: Item) -> Report:
    tool, raw_output = ITEM_TOOLS[item.type], item.aggregated_output
    has_failed = item.status == "failed" or item.success is False or item.exit_code or item.error
    arguments: Any
    if tool == "exec_command":
        tool, arguments = "user_shell" if item.source == "user_shell" else tool, _shell_arguments(item.command)
    elif tool:
        arguments = item.changes if tool == "apply_patch" else item.action or item.path
    else:
        called = item.invocation if isinstance(item.invocation, dict) else {}
        server, raw_output = values.text(called.get("server", item.server)), item.result
        tool = tool_name(called.get("tool", item.tool), server and f"mcp__{server}")
        arguments = called.get("arguments", item.arguments) or {}
        has_failed = has_failed or _is_error(jsonl.parse_value(bytes(item.result)))
    return Report(
        tool, arguments, "refused" if item.status == "declined" else "failed" if has_failed else "ok", raw_output
    )


def tool_name(name: Any, namespace: Any = None) -> str:
    """Return a tool's name. An MCP tool's includes its server, as in a script."""
    tool = values.text(name) or "unknown"
    if isinstance(namespace, str) and namespace.startswith("mcp__") and not tool.startswith("mcp__"):
        return f"{(values.text(namespace) or '').rstrip('_')}__{tool.lstrip('_')}"
    return tool


def _change(path: str, change: Any) -> Change:
    """Return one file's change. A new or deleted file has its content, and any other a diff."""
    kind, content, diff = (get_nested(change, key) for key in ("type", "content", "unified_diff"))
    if isinstance(content, str):
        return Change(path, old=content) if kind == "delete" else Change(path, new=content)
    return diff_change(values.text(get_nested(change, "move_path")) or path, diff if isinstance(diff, str) else "")


def _shell_arguments(command: Any) -> dict[str, str] | None:
    """Return the command as the model wrote it, without the shell that Codex put around it."""
    if not isinstance(command, list):
        return {"cmd": command} if isinstance(command, str) else None
    words = list(map(str, command))
    is_wrapped = len(words) > 2 and _SHELL_OPTION.fullmatch(words[-2]) and re.search(r"(?i)sh|cmd", words[0])
    return {"cmd": words[-1] if is_wrapped else shlex.join(words)}


def _is_error(result: Any) -> bool:
    reply = result.get("Ok", result) if isinstance(result, dict) else None
    return isinstance(reply, dict) and bool("Err" in reply or reply.get("isError") or reply.get("is_error"))


def _text(value: Any) -> str:
    """Return the text of an output, which may be a list of blocks or an MCP server's reply."""
    if isinstance(value, dict):
        reply = value.get("Ok", value)
        structured = get_nested(reply, "structuredContent")
        return _text(get_nested(reply, "content")) + (f"\n{tools.encoded(structured)}" if structured else "")
    return lines.joined_text(value) if isinstance(value, list) else value if isinstance(value, str) else ""
