"""What the readers of both agents keep of one conversation: its model calls, its latest tool calls and its claims."""

import json
import os
import re
import zlib
from datetime import UTC, datetime
from typing import Any

from metrics_agent.metrics.spend.runaway_rule import assumed_usd, prompt_hash

_KEPT_STEPS = 600
_COMMAND_CHARACTERS = 20_000
_COMMIT = r"\bgit\b[^\n|;&]{0,200}\bcommit\b"
_MCP_TASK_TOOL = r"(?i)(?:claim|update|close|reopen)(?:.issue)?$"


class Call:
    """A model call. `tokens` are fresh input, cache reads, cache writes, the one-hour part of those, and output."""

    def __init__(
        self, key: str, thread: str, at: float, price_key: tuple[str, str, bool, str, str], tokens: list[int]
    ) -> None:
        self.key, self.thread, self.at, self.price_key, self.tokens = key, thread, at, price_key, tokens
        self.searches, self.requests = 0, 1
        self.reported_usd: float | None = None


class Thread:
    """Reads the lines of one file. `state` is all that is carried from one hook to the next, and holds no content."""

    def __init__(self, state: dict[str, Any], session: str, rules: dict[str, Any]) -> None:
        self.state, self.session, self.rules = state, session, rules
        self.calls: list[Call] = []
        # The latest model calls, tool calls and prompts, by their id.
        self.steps: dict[str, dict[str, Any]] = state.setdefault("steps", {})
        # When it took up or put down a task: pairs of a time and an id or None.
        self.claims: list[list[Any]] = state.setdefault("claims", [])

    def feed(self, line: bytes) -> None:
        raise NotImplementedError

    def task_at(self, moment: float) -> str | None:
        return next((task for since, task in reversed(self.claims) if since <= moment), None)

    def add_call(self, call: Call) -> None:
        self.calls.append(call)
        self._keep(call.key, {"thread": call.thread, "at": call.at})

    def note_cost(self, call: Call, usd: float | None) -> None:
        """Give the call's step its dollars. Without a price they are assumed, so that its loop is still caught."""
        if step := self.steps.get(call.key):
            fresh, read, written, _, output = call.tokens
            usd = assumed_usd(fresh, output, read, written) if usd is None else usd
            step["usd"] = max(round(usd, 6), step.get("usd", 0))

    def begin_tool(self, key: str, thread: str, at: float, tool: str, arguments: Any) -> None:
        command = self._command(tool, arguments)
        written = json.dumps(arguments if command is None else command, sort_keys=True)
        step = {
            "thread": thread,
            "at": at,
            "tool": tool,
            "arguments": zlib.crc32(written.encode()),
            "size": len(written),
        }
        step["kind"] = self._kind(tool, command)
        if tool == "Read" and isinstance(arguments, dict):
            step["file"] = zlib.crc32(ascii(os.path.basename(str(arguments.get("file_path")))).encode())
        if command and "commit" in command and re.search(_COMMIT, command):
            step["commits"] = True
        if actions := self._task_actions(tool, command, arguments):
            step["actions"] = actions
        self._keep(key, step)

    def finish_tool(self, key: str, outcome: str, output: str) -> None:
        if (step := self.steps.get(key)) is None:
            return
        step["outcome"], step["chars"] = outcome, len(output)
        if (actions := step.pop("actions", None)) and outcome != "refused":
            self._follow_claims(step, [tuple(action) for action in actions], output)

    def note_prompt(self, thread: str, at: float, text: str) -> None:
        self._keep(f"prompt:{at}", {"thread": thread, "at": at, "prompt": prompt_hash(text)})

    def _keep(self, key: str, step: dict[str, Any]) -> None:
        self.steps.setdefault(key, step)
        if len(self.steps) > _KEPT_STEPS:
            del self.steps[next(iter(self.steps))]

    def _command(self, tool: str, arguments: Any) -> str | None:
        if tool not in self.rules["shell"] or not isinstance(arguments, dict):
            return None
        command = arguments.get("command", arguments.get("cmd"))
        if isinstance(command, list):
            import shlex

            return shlex.join(map(str, command))
        return command if isinstance(command, str) else None

    def _kind(self, tool: str, command: str | None) -> str | None:
        rules = self.rules
        if command is None:
            if tool in rules["edit"]:
                return "edit"
            if tool in rules["poll"] or tool.endswith(("snapshot", "screenshot")):
                return "poll"
            return "change" if re.search(rules["change_tool"], tool) else None
        command = command[:_COMMAND_CHARACTERS]
        if re.search(rules["poll_command"], command):
            return "poll"
        writes = ">" in command and any(re.findall(rules["printing"], command))
        if writes or re.search(rules["edit_command"], command):
            return "edit"
        return "change" if re.search(rules["change_command"], command) else None

    def _task_actions(self, tool: str, command: str | None, arguments: Any) -> list[tuple[str, str | None]]:
        if command is not None:
            if re.search(r"\b(?:bd|br|gt)\s", command) and re.search(self.rules["task_command"], command):
                return list(_task_commands().task_actions(command[:_COMMAND_CHARACTERS]))
        elif "__" in tool and re.search(_MCP_TASK_TOOL, tool) and (verb := _task_commands().mcp_verb(tool)):
            return list(_task_commands().mcp_actions(verb, arguments))
        return []

    def _follow_claims(self, step: dict[str, Any], actions: list[Any], output: str) -> None:
        for action in actions:
            kind, task, worked = _task_commands().result(action, actions, output, step["outcome"] == "ok") or ("",) * 3
            if not worked:
                continue
            task, held = task and task.lower(), self.task_at(step["at"])
            step["task_change"] = f"{kind} {task}"
            if kind == "claim" and "-wisp-" not in (task or ""):
                self.claims.append([step["at"], task])
            elif kind != "claim" and task in (None, held):
                self.claims.append([step["at"] + 1e-3, None])


def _task_commands() -> Any:
    """Import the collectors' parser of task commands, for the few calls that need it."""
    from metrics_agent.own_packages import import_own_packages

    import_own_packages()
    from collectors.agent_logs.parsing import task_commands

    return task_commands


def unix_time(written: str) -> float:
    moment = datetime.fromisoformat(written)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def count(holder: Any, key: str) -> int:
    """Return a count of tokens or searches, which is 0 if it is not given."""
    value = int(holder.get(key) or 0) if isinstance(holder, dict) else 0
    if not 0 <= value <= 10**12:
        raise ValueError(f"{key} is out of range")
    return value


def text_of(content: Any) -> str:
    """Return the text of a result, which may be a list of blocks."""
    if isinstance(content, list):
        return "\n".join(str(block.get("text", "")) for block in content if isinstance(block, dict))
    return content if isinstance(content, str) else ""
