"""Reads Claude Code's transcripts for the hook. Tests hold its dollars to those of the collector."""

import json
import os
from collections.abc import Callable
from typing import Any

from metrics_agent.guard.thread import Call, Thread, count, text_of, unix_time

_WANTED = (b'"assistant"', b'"user"', b'"came"', b'"sent"')
_NOT_A_PROMPT = ("<local-command-", "<command-name>", "<bash-", "<task-notif", "<agent-notif", "[Request interrupted")


def files(transcript: str | None, session: str, header: Callable[[str], list[Any]]) -> list[str]:
    """Return the session's transcript, and then those of its subagents and side calls."""
    if not transcript:
        raise ValueError("the event has no transcript_path")
    folder, is_subagent, _ = transcript.partition(f"{os.sep}{session}{os.sep}subagents{os.sep}")
    main = os.path.join(folder, f"{session}.jsonl") if is_subagent else transcript
    below = os.walk(os.path.join(main.removesuffix(".jsonl"), "subagents"))
    found = [f"{parent}/{name}" for parent, _, names in below for name in names if name.endswith((".jsonl", ".record"))]
    # Old versions put subagents' files beside those of the sessions.
    if os.path.isdir(folder := os.path.dirname(main)):
        beside = [f"{folder}/{name}" for name in os.listdir(folder) if name.startswith("agent-")]
        found += [path for path in beside if path.endswith(".jsonl") and path != main and header(path)[1] == session]
    return [main, *sorted(found)]


def header(record: dict[str, Any]) -> list[Any]:
    """Return the thread and the parent that a file's first line names."""
    return [record.get("agentId"), record.get("sessionId")]


class Reader(Thread):
    def feed(self, line: bytes) -> None:
        if not any(word in line for word in _WANTED):
            return
        record = json.loads(line)
        data, side = record.get("data"), record.get("attachment")
        if isinstance(data, dict) and data.get("type") == "agent_progress":
            # A subagent's line inside its parent's file may be the only copy.
            outer = {"agentId": data.get("agentId") or record.get("agentId"), "sessionId": record.get("sessionId")}
            record = {"timestamp": record.get("timestamp")} | data["message"] | outer
        agent, main = record.get("agentId"), record.get("sessionId") or self.session
        thread = f"{main}/{agent}" if agent and agent != "model-calls" else main
        if agent == "model-calls" and isinstance(side, dict):
            self._side_call(record, side, thread)
        elif record.get("type") == "assistant" and not record.get("isApiErrorMessage"):
            self._assistant(record, record["message"], thread, unix_time(record["timestamp"]))
        elif record.get("type") == "user":
            self._user(record, record["message"]["content"], thread, unix_time(record["timestamp"]))

    def _side_call(self, record: dict[str, Any], side: dict[str, Any], thread: str) -> None:
        self.state["side_model"] = (side.get("sent") or {}).get("model") or self.state.get("side_model")
        if (answer := side.get("came")) and (usage := answer.get("usage")):
            key = f"{answer.get('requestId') or record.get('uuid')}:{_prompt(usage)}"
            model = answer.get("model") or self.state["side_model"]
            self.add_call(_call(key, thread, unix_time(record["timestamp"]), model, usage, usage))

    def _assistant(self, record: dict[str, Any], message: dict[str, Any], thread: str, at: float) -> None:
        usage, model = message.get("usage") or {}, message.get("model")
        if model == "<synthetic>":
            return
        call_id = message.get("id") or record.get("requestId") or record.get("uuid") or f"{thread}:{at}"
        # A gateway may give all responses one id, so the prompt's size is part of the key. Within one response,
        # which has a line for each block, that size may be corrected.
        response = self.state.get("response")
        if not response or response[0] != call_id:
            response = self.state["response"] = [call_id, f"{call_id}:{_prompt(usage)}", at]
        call = _call(response[1], thread, response[2], model, usage, usage)
        if 0 < (reported := record.get("costUSD") or 0) < 1e6:
            call.reported_usd = reported
        for each in (call, *_other_iterations(call, call_id, usage)):
            self.add_call(each)
        for block in message["content"] if isinstance(message.get("content"), list) else ():
            if block.get("type") == "tool_use":
                self.begin_tool(block["id"], thread, at, block.get("name") or "unknown", block.get("input"))
                if block.get("name") == "WebSearch" and not call.searches:
                    self.steps[block["id"]]["search_model"] = model

    def _user(self, record: dict[str, Any], content: Any, thread: str, at: float) -> None:
        self.state["response"] = None
        results = [block for block in content if "tool_use_id" in block] if isinstance(content, list) else []
        for block in results:
            key, output = block["tool_use_id"], text_of(block.get("content"))
            failure = "refused" if output.startswith("The user doesn't want to proceed") else "failed"
            self.finish_tool(key, failure if block.get("is_error") else "ok", output)
            model, result = self.steps.get(key, {}).get("search_model"), record.get("toolUseResult")
            if model and isinstance(result, dict):
                fee = _call(f"{key}:searches:0", thread, at, model, {}, {})
                listed = sum(isinstance(item, dict) and "tool_use_id" in item for item in result.get("results", ()))
                fee.searches, fee.requests = count(result, "searchCount") if "searchCount" in result else listed, 0
                self.add_call(fee)
        is_own = any(map(record.get, ("isMeta", "isCompactSummary", "isSidechain", "agentId")))
        if not (results or is_own or text_of(content).lstrip().startswith(_NOT_A_PROMPT)):
            self.note_prompt(thread, at, text_of(content))


def _other_iterations(call: Call, call_id: str, usage: dict[str, Any]) -> list[Call]:
    """Return the billed iterations that the response's own counts leave out."""
    steps, model = usage.get("iterations") or [], call.price_key[0]
    answered_by = next((step.get("model") or model for step in steps if step.get("type") == "fallback_message"), None)
    last = next((step.get("model") for step in reversed(steps) if step.get("type") == "message"), None)
    found: list[Call] = []
    kinds: list[str] = []
    for step in steps:
        kind = {"advisor_message": "advisor", "compaction": "compaction"}.get(step.get("type"))
        is_other_model = step.get("model") not in (None, answered_by or last or model)
        if step.get("type") == "message" and is_other_model and step.get("output_tokens"):
            kind = "declined"
        if kind:
            key = f"{call_id}:{kind}-{kinds.count(kind)}:{_prompt(step)}"
            terms = usage | {"speed": None} if kind == "advisor" else usage
            found.append(_call(key, call.thread, call.at, step.get("model") or model, step, terms))
            kinds.append(kind)
    call.price_key = (answered_by or model, *call.price_key[1:])
    return found


def _call(key: str, thread: str, at: float, model: str | None, usage: dict[str, Any], terms: dict[str, Any]) -> Call:
    """Return a call with the counts of `usage`, at the speed, tier and region of `terms`."""
    tier, region = terms.get("service_tier") or "", terms.get("inference_geo") or ""
    call = Call(key, thread, at, (str(model or ""), "", terms.get("speed") == "fast", tier, region), _tokens(usage))
    call.searches = count(usage.get("server_tool_use"), "web_search_requests")
    return call


def _tokens(usage: dict[str, Any]) -> list[int]:
    hour, short = (count(usage.get("cache_creation"), f"ephemeral_{life}_input_tokens") for life in ("1h", "5m"))
    written = max(count(usage, "cache_creation_input_tokens") or hour + short, hour)
    read = count(usage, "cache_read_input_tokens")
    return [count(usage, "input_tokens"), read, written, hour, count(usage, "output_tokens")]


def _prompt(usage: dict[str, Any]) -> int:
    return sum(_tokens(usage)[:3])
