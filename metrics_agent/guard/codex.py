"""Reads Codex's rollouts for the hook. Tests hold its dollars to those of the collector."""

import json
import os
import re
from collections.abc import Callable
from typing import Any

from metrics_agent.guard.thread import Call, Thread, count, text_of, unix_time

_COUNTS = ("input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens")
_TIERS = {"fast": "priority", "default": "", "auto": "", "standard": ""}
_STATUS = r"""(?:exited with code|Exit code:|"exit_code\\?":) ?(-?\d+)"""
# A call in a script, with its first string, which for a command is the command.
_SCRIPT_CALL = r"""tools\.(\w+)\(\s*(?:\{\s*["']?\w+["']?\s*:\s*)?("(?:[^"\\]|\\.)*"|'[^']*'|`[^`]*`)?"""
# The length of `rollout-2026-01-07T12-00-00`.
_DATED = 27
# A fork may begin with its parent's history, written at once.
_REPLAY_START_SECONDS, _REPLAY_GAP_SECONDS = 1, 0.1


def files(transcript: str | None, session: str, header: Callable[[str], list[Any]]) -> list[str]:
    """Return the session's rollout, and then those of its subagents, which name their parents in their first lines."""
    home, is_filed, _ = (transcript or "").rpartition(f"{os.sep}sessions{os.sep}")
    if not transcript:
        home, is_filed = os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex"), "yes"
    later = []
    for path in _newest_first(f"{home}/sessions" if is_filed else os.path.dirname(transcript or "")):
        later.append(path)
        if path.endswith(f"{session}.jsonl"):
            break
    else:
        if not transcript:
            raise ValueError("the event has no transcript_path, and the session has no rollout")
        later.append(transcript)
    main = later.pop()
    # Of those that began in the same second, a subagent's name may come first.
    folder, name = os.path.split(main)
    if name.startswith("rollout-") and os.path.isdir(folder):
        later += [f"{folder}/{other}" for other in os.listdir(folder) if name[:_DATED] < other < name]
    found, family = [main], {session}
    headers = {path: header(path) for path in later if path != main}
    while children := [path for path, (_, parent) in headers.items() if parent in family]:
        family.update(headers.pop(path)[0] for path in children)
        found += children
    return found if not transcript or transcript in found else [*found, transcript]


def _newest_first(folder: str) -> Any:
    for name in sorted(os.listdir(folder), reverse=True) if os.path.isdir(folder) else ():
        if name.endswith(".jsonl"):
            yield f"{folder}/{name}"
        elif name.isdigit():
            yield from _newest_first(f"{folder}/{name}")


def header(record: dict[str, Any]) -> list[Any]:
    """Return the thread and the parent that a file's first line names."""
    meta = record["payload"]
    return [meta.get("id"), _spawner(meta) or meta.get("parent_thread_id")]


def _spawner(meta: dict[str, Any]) -> Any:
    value: Any = meta
    for key in ("source", "subagent", "thread_spawn", "parent_thread_id"):
        value = value.get(key) if isinstance(value, dict) else None
    return value


class Reader(Thread):
    def feed(self, line: bytes) -> None:
        record, state = json.loads(line), self.state
        payload, at = record["payload"], unix_time(record["timestamp"])
        kind = payload.get("type") or record["type"]
        if "id" not in state:
            self._begin(payload if kind == "session_meta" else {}, at)
        if kind in ("turn_context", "task_started", "thread_settings_applied"):
            self._apply_settings(payload)
        if self._is_replayed(record, at):
            state["total"] = _counts((payload.get("info") or {}).get("total_token_usage")) or state.get("total")
        elif kind == "token_usage_record":
            self._usage_record(payload, at)
        elif kind == "token_count" and payload.get("info"):
            self._usage_event(payload["info"], at)
        elif kind == "user_message" or (payload.get("item") or {}).get("type") == "UserMessage":
            if state["id"] == self.session:
                self.note_prompt(
                    state["id"], at, text_of(payload.get("message") or payload.get("item", {}).get("content"))
                )
        else:
            self._tool(kind, payload, at)

    def _begin(self, meta: dict[str, Any], at: float) -> None:
        is_copy = bool(meta.get("forked_from_id") or _spawner(meta))
        self.state.update(
            id=meta.get("id") or self.session,
            provider=meta.get("model_provider"),
            replaying_until=at + _REPLAY_START_SECONDS if is_copy else None,
            first_own_ordinal=meta.get("subagent_history_start_ordinal"),
            may_inherit=is_copy or bool(meta.get("parent_thread_id") or meta.get("history_base")),
        )

    def _apply_settings(self, payload: dict[str, Any]) -> None:
        state, settings = self.state, payload.get("thread_settings") or {}
        state["turn"] = payload.get("turn_id") or state.get("turn")
        state["model"] = payload.get("model") or settings.get("model") or state.get("model")
        state["provider"] = settings.get("model_provider_id") or state["provider"]
        if (tier := payload.get("service_tier") or settings.get("service_tier")) or settings:
            state["tier"] = _TIERS.get(tier or "", tier)

    def _is_replayed(self, record: dict[str, Any], at: float) -> bool:
        state = self.state
        if state["first_own_ordinal"] is not None and isinstance(record.get("ordinal"), int):
            return bool(record["ordinal"] < state["first_own_ordinal"])
        if until := state["replaying_until"]:
            turn, thread = (_made_at(state.get(name)) for name in ("turn", "id"))
            is_over = at >= until or (0 < thread < turn and abs(turn - at) < 60)
            state["replaying_until"] = None if is_over else max(until, at + _REPLAY_GAP_SECONDS)
        return state["replaying_until"] is not None

    def _usage_record(self, payload: dict[str, Any], at: float) -> None:
        state, used, response = self.state, _counts(payload.get("usage")), payload.get("response_id")
        is_inherited = state["may_inherit"] and payload.get("thread_id") not in (None, state["id"])
        if not used or is_inherited or (response and response == state.get("response")):
            return
        state["response"] = response
        if state.pop("unrecorded", None) != used:
            state["recorded"] = [used[0], used[3]]
            self._add(f"{state['id']}:{response or at}", used, at, payload.get("model"))

    def _usage_event(self, info: dict[str, Any], at: float) -> None:
        """Count a `token_count` event, unless it repeats the last one, or a record has told of its call."""
        state, total, used = self.state, _counts(info.get("total_token_usage")), _counts(info.get("last_token_usage"))
        before = state.get("total")
        if total and total == before:
            return
        state["total"] = total or before
        if not info.get("last_token_usage") and total and (before or not state["may_inherit"]):
            used = [max(now - earlier, 0) for now, earlier in zip(total, before or [0] * 4, strict=True)]
        if used and state.pop("recorded", None) != [used[0], used[3]]:
            state["unrecorded"] = used
            self._add(f"{state['id']}:{state.get('turn')}:{total or at}", used, at, None)

    def _add(self, key: str, used: list[int], at: float, model: str | None) -> None:
        state, (prompt, read, written, output) = self.state, used
        price_key = (model or state.get("model") or "", state["provider"] or "", False, state.get("tier") or "", "")
        call = Call(key, state["id"], at, price_key, [max(prompt - read - written, 0), read, written, 0, output])
        call.searches = state.pop("searches", 0)
        self.add_call(call)

    def _tool(self, kind: str, payload: dict[str, Any], at: float) -> None:
        state, key, item = self.state, payload.get("call_id"), payload.get("item") or payload
        if key and kind in ("function_call", "custom_tool_call", "local_shell_call"):
            self.begin_tool(key, state["id"], at, *_asked(payload))
            state["has_failed"] = False
        elif key and kind.endswith("_output"):
            output = text_of(payload.get("output"))
            status = re.search(_STATUS, output[:300]) or re.search(_STATUS, output[-300:])
            has_failed = (status and int(status[1])) or re.match(self.rules["codex_failure"], output)
            self.finish_tool(key, "failed" if has_failed or state.pop("has_failed", False) else "ok", output)
        elif kind == "web_search_call":
            is_billed = payload.get("status") != "failed" and (payload.get("action") or {}).get("type") == "search"
            state["searches"] = state.get("searches", 0) + is_billed
        elif item.get("exit_code") or item.get("status") == "failed":
            state["has_failed"] = True  # a script ends well even if its command did not


def _asked(payload: dict[str, Any]) -> tuple[str, Any]:
    """Return a call's tool and arguments. A script counts as its patch, or else as the commands that it runs."""
    name, given = payload.get("name") or "local_shell", payload.get("arguments") or payload.get("input")
    if str(payload.get("namespace")).startswith("mcp__"):
        name = f"{payload['namespace'].rstrip('_')}__{name}"
    if name == "exec" and isinstance(given, str) and (calls := re.findall(_SCRIPT_CALL, given)):
        tools = [tool for tool, _ in calls]
        commands = [_unquoted(text) for tool, text in calls if tool == "exec_command" and text]
        if "apply_patch" in tools:
            return "apply_patch", given
        if commands:
            return "exec_command", {"cmd": "\n".join(commands)}
        name, given = tools[0], given[given.find("(", given.find("tools.")) + 1 : given.rfind(")")]
    try:
        return name, json.loads(given) if isinstance(given, str) else payload.get("action")
    except ValueError:
        return name, given


def _unquoted(text: str) -> str:
    try:
        return str(json.loads(text))
    except ValueError:
        return text[1:-1]


def _counts(usage: Any) -> list[int] | None:
    counts = [count(usage, name) for name in _COUNTS]
    return counts if any(counts) else None


def _made_at(uuid: str | None) -> float:
    """Return the time with which a version 7 UUID starts, or 0."""
    found = re.match(r"([0-9a-f]{8})-([0-9a-f]{4})-7", uuid or "")
    return int(found[1] + found[2], 16) / 1000 if found else 0
