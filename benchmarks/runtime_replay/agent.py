"""Plays a recorded session as its agent would, with the searches and reads that the runtime's cuts make necessary."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from metrics_agent_runtime import SEARCH_TOOL, Runtime

from benchmarks.runtime_replay import opening
from benchmarks.runtime_replay.provider import BINDING_MODEL, HOUR, Json, Provider, Receipt, blocks_of, tokens_in
from benchmarks.runtime_replay.sessions import Session, Step, calls

_MAX_SEARCHES = 3
_PATH_ARGUMENTS = ("file_path", "notebook_path", "filePath", "path")


@dataclass(frozen=True)
class Setup:
    """How the agent behaves.

    `released_arguments` gives the runtime only messages, tools and a session id. `binds` renames the model to one that
    binds thinking blocks. `is_wary` reads every cleared part of a file again, whenever a call so much as names it.
    """

    released_arguments: bool = False
    binds: bool = False
    is_wary: bool = False


@dataclass
class Bill:
    """One session's totals. `recorded_*` are the runtime's own figures, as it stores them."""

    usd: float = 0
    output_usd: float = 0
    tokens: int = 0
    requests: int = 0
    searches: int = 0
    tools_not_found: int = 0
    rereads: int = 0
    requests_with_dropped_turns: int = 0
    failures: int = 0
    refusals: Counter[str] = field(default_factory=Counter)
    recorded_before: float = 0
    recorded_after: float = 0


class Agent:
    """Without a runtime, it sends everything."""

    def __init__(self, session: Session, provider: Provider, runtime: Runtime | None, setup: Setup) -> None:
        self.session, self.provider, self.runtime, self.setup = session, provider, runtime, setup
        self.bill = Bill()
        self._history: list[Json] = []
        # For each file, the (call, result) of the latest read of each part, oldest first.
        self._reads: dict[str, dict[tuple[str, str], tuple[Json, Json]]] = {}
        self._loaded = {tool["name"] for tool in session.tools if not tool.get("defer_loading")}

    def play(self, step: Step) -> None:
        """Send a recorded call, after as many extra requests as the model needs to give its recorded reply."""
        self._catch_up(step)
        is_evicted, searched, has_reread = step.is_evicted, Counter[str](), False
        while True:
            turn, sent = self._prepare(step)
            receipt = self.provider.send(sent, step.at, is_evicted=is_evicted)
            is_evicted = False
            cleared = [] if has_reread else self._cleared_reads(step.reply, sent)
            wanted = [call["name"] for call in [*(call for call, _ in cleared), *calls(step.reply)]]
            hidden = [name for name in wanted if name in self._loaded and name not in receipt.callable_tools]
            findable = [name for name in hidden if searched[name] < _MAX_SEARCHES]
            if findable and SEARCH_TOOL in receipt.callable_tools:
                searched[findable[0]] += 1
                self.bill.searches += 1
                extra = [_search(findable[0])]
            elif cleared:
                has_reread, extra = True, cleared
                self.bill.rereads += 1
            else:
                self.bill.tools_not_found += bool(hidden)
                self._receive(step, turn, sent, receipt, step.reply)
                return
            reply, results = self._exchange(extra)
            self._receive(step, turn, sent, receipt, reply)
            self._add(results)

    def _catch_up(self, step: Step) -> None:
        if step.starts_over:
            self._history, self._reads = [], {}
        if step.emptied:
            self._history = [_emptied(message, step.emptied) for message in self._history]
            for parts in self._reads.values():
                for part in [part for part, (call, _) in parts.items() if call["id"] in step.emptied]:
                    del parts[part]
            # The agent's own rewriting is not the runtime's fault.
            self.provider.release(self._history)
        self._add(step.added)

    def _add(self, message: Json) -> None:
        """Append a user message, and note which results now hold each file's content."""
        for call, result in zip(calls(self._history[-1]) if self._history else (), message["content"], strict=False):
            path, part = _path(call), (str(call["input"].get("offset")), str(call["input"].get("limit")))
            if path is None or result.get("is_error") or call["name"] not in ("Read", "Write"):
                continue
            if part == ("None", "None"):
                self._reads.pop(path, None)
            if call["name"] == "Read":
                self._reads.setdefault(path, {}).pop(part, None)
                self._reads[path][part] = call, result
        self._history.append(message)

    def _prepare(self, step: Step) -> tuple[Any, Json]:
        """Return the runtime's turn and the request to send, with cache marks where Claude Code puts them."""
        mark = {"cache_control": {"type": "ephemeral"} | ({"ttl": "1h"} if step.lifetime == HOUR else {})}
        *earlier, last = self._history
        request: Json = {
            "model": BINDING_MODEL if self.setup.binds else step.model,
            "max_tokens": 32000,
            "system": [{"type": "text", "text": text} | mark for text in self.session.system],
            "tools": self.session.tools,
            "messages": [*earlier, last | {"content": [*last["content"][:-1], last["content"][-1] | mark]}],
        }
        if self.runtime is None:
            return None, request
        if self.setup.released_arguments:
            turn = self.runtime.before_llm_call(request["messages"], request["tools"], self.session.id)
            return turn, request | {"messages": turn.messages, "tools": turn.tools}
        turn = self.runtime.before_request(request, session_id=self.session.id)
        return turn, turn.request

    def _cleared_reads(self, reply: Json, sent: Json) -> list[tuple[Json, Json]]:
        """Return the reads that the reply relies on, and whose results the request does not hold whole."""
        needed = {call["id"]: (call, result) for call, result in self._reads_behind(reply)} if self.runtime else {}
        for message in sent["messages"] if needed else ():
            for block in blocks_of(message["content"]):
                key = block.get("tool_use_id")
                if key in needed and blocks_of(block["content"]) == blocks_of(needed[key][1]["content"]):
                    del needed[key]
        return list(needed.values())

    def _reads_behind(self, reply: Json) -> Iterator[tuple[Json, Json]]:
        for call in calls(reply):
            if call["name"] == "Read":
                continue
            if self.setup.is_wary:
                said = str(call["input"])
                for path, parts in self._reads.items():
                    yield from parts.values() if path.replace("\\", "/").rpartition("/")[2] in said else ()
            else:
                yield from list(self._reads.get(_path(call) or "", {}).values())[-1:]

    def _exchange(self, pairs: list[tuple[Json, Json]]) -> tuple[Json, Json]:
        """Return an extra reply that makes these calls under new ids, and the message with their results."""
        named = {f"toolu_{self.session.id[:8]}_{self.bill.requests}_{n}": pair for n, pair in enumerate(pairs)}
        return (
            {"role": "assistant", "content": [call | {"id": key} for key, (call, _) in named.items()]},
            {"role": "user", "content": [result | {"tool_use_id": key} for key, (_, result) in named.items()]},
        )

    def _receive(self, step: Step, turn: Any, sent: Json, receipt: Receipt, reply: Json) -> None:
        # Many recorded output counts are placeholders, far below the reply's size.
        output = max(tokens_in([reply]), step.recorded.output if reply is step.reply else 0)
        usage, bill = receipt.usage._replace(output=output), self.bill
        bill.usd += usage.usd(step.model)
        bill.output_usd += usage.usd(step.model) - receipt.usage.usd(step.model)
        bill.tokens += usage.prompt
        bill.requests += 1
        bill.requests_with_dropped_turns += _replies(sent["messages"]) < len(self._history) // 2
        bill.refusals.update([receipt.refusal] if receipt.refusal else ())
        self.provider.sign(reply, receipt)
        self._history.append(reply)
        if self.runtime:
            bill.failures += turn.failure is not None
            stop = "tool_use" if calls(reply) else "end_turn"
            response = {"type": "message", "model": sent["model"], "stop_reason": stop, "usage": usage.as_json()}
            self.runtime.after_llm_call(turn, reply | response)
            bill.recorded_before += turn.usd_before or 0
            bill.recorded_after += turn.usd_after or 0


def _search(name: str) -> tuple[Json, Json]:
    """Return a search for a tool, and the answer of an agent that has never heard of the search tool."""
    call = {"type": "tool_use", "name": SEARCH_TOOL, "input": {"query": opening.purpose(name)}}
    return call, {"type": "tool_result", "content": "No such tool.", "is_error": True}


def _path(call: Json) -> str | None:
    return next((str(call["input"][name]) for name in _PATH_ARGUMENTS if name in call["input"]), None)


def _replies(messages: list[Json]) -> int:
    return sum(message["role"] == "assistant" for message in messages)


def _emptied(message: Json, ids: frozenset[str]) -> Json:
    blocks = [
        block | {"content": "[Cleared]"} if block.get("tool_use_id") in ids else block for block in message["content"]
    ]
    return message | {"content": blocks}
