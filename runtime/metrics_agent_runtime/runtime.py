"""The entry point, called around each model call. After any failure the request goes out unchanged."""

from __future__ import annotations

import itertools
import time
import uuid
import weakref
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metrics_agent_runtime import background, bodies, clients, record, shapes
from metrics_agent_runtime.bandit import TUNED, Bandit, Outcome
from metrics_agent_runtime.choices import Choices
from metrics_agent_runtime.compiler import Compiler
from metrics_agent_runtime.folder import Folder
from metrics_agent_runtime.intents import Intent
from metrics_agent_runtime.journal import Journal
from metrics_agent_runtime.locks import Recent
from metrics_agent_runtime.memory import Memories, Memory
from metrics_agent_runtime.policy import BUDGETS, TOOL_SHARE, USUAL
from metrics_agent_runtime.prompt_cache import Prices
from metrics_agent_runtime.provider_rules import rules_for
from metrics_agent_runtime.router import Router
from metrics_agent_runtime.skills import THRESHOLD, Skill, Skills, read_skills
from metrics_agent_runtime.store import Store
from metrics_agent_runtime.tool_choice import ToolChooser
from metrics_agent_runtime.trimmer import Trimmer
from metrics_agent_runtime.turn import Turn
from metrics_agent_runtime.warn import Warnings, logger

if TYPE_CHECKING:
    from metrics_agent_runtime.embeddings import Embedder

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_RETUNE_EVERY = 200
_NO_USAGE = (
    "got a response with no usage, so its token counts are unknown. For a stream, use `runtime.wrap(client)`, or pass "
    "its events to a `StreamRecorder` (Chat Completions reports usage only with `stream_options`)"
)
_NO_COST = dict.fromkeys(("tokens_before", "tokens_after", "usd_before", "usd_after"))
_DEFAULT_PRICES = Prices()
Place = str | PathLike[str]


class Runtime:
    """Trims requests to a model. One instance can serve many conversations and threads.

    runtime/README.md explains the options.
    """

    def __init__(
        self,
        store: Place | None = None,
        *,
        embeddings: Place | None = DEFAULT_MODEL,
        shadow: bool = False,
        keep_days: float | None = None,
        intents: Sequence[Intent] = (),
        classify: Callable[[str], str] | None = None,
        skills: Sequence[Skill] | Place = (),
        skill_threshold: float = THRESHOLD,
        skill_log: Place | None = None,
        memories: Sequence[Memory] = (),
        always_tools: Collection[str] = (),
        max_tools: int | None = None,
        tool_share: float = TOOL_SHARE,
        budget: str = USUAL,
        seed: int = 0,
        defer_tools: bool = True,
        mode_minutes: float = 30,
        prices: Prices = _DEFAULT_PRICES,
        clock: Callable[[], float] = time.time,
    ) -> None:
        if not 0 < tool_share <= 1 or (max_tools is not None and max_tools < 1):
            raise ValueError("tool_share is above 0 and at most 1, and max_tools is at least 1.")
        if keep_days is not None and not keep_days > 0:
            raise ValueError("keep_days is above 0, or None to keep every row.")
        if budget not in (*BUDGETS, TUNED):
            raise ValueError(f"budget is {budget!r}. Choose from: {', '.join(BUDGETS)}, {TUNED}.")
        path = None if store is None else Path(store).expanduser().absolute()
        embedder = _load_embedder(embeddings)
        listed = read_skills(Path(skills).expanduser()) if isinstance(skills, str | PathLike) else skills
        log = Path(skill_log).expanduser().absolute() if skill_log else path and path.with_name("injection_log.csv")
        self._embedder, known_skills = embedder, Skills(listed, embedder, skill_threshold, log)
        always = {always_tools} if isinstance(always_tools, str) else always_tools
        choices = Choices(path and path.with_name(f"{path.stem}-tools"))
        known_memories = Memories(memories, embedder)
        private = [*(memory.text for memory in known_memories.all), *(skill.inlined for skill in known_skills.all)]
        journal = Journal(Folder(path and path.with_name(f"{path.stem}-edits")), private)
        self.shadow, self._clock, self._store = shadow, clock, Store(path, keep_days, clock)
        self._trimmer = Trimmer(
            Router(intents, embedder, classify),
            Compiler(
                ToolChooser(always, max_tools, defer_tools, known_skills, choices),
                known_skills,
                known_memories,
                journal,
            ),
            embedder,
            prices,
            mode_seconds=60 * mode_minutes,
            tool_share=tool_share,
        )
        self._trimmer.choose_budget = self._budget_chooser(budget, seed)
        self._refusals = Recent[str](10_000)
        self._requests, self._warnings = itertools.count(), Warnings()
        weakref.finalize(self, self._store.abandon)

    @property
    def matcher(self) -> str:
        return "embeddings" if self._embedder and self._embedder.is_ready() else "lexical"

    def wait_until_ready(self, tools: Sequence[Any] = ()) -> None:
        """Wait until the model is loaded and these tools are embedded. Before that, requests are matched by words."""
        self._trimmer.registry_of(tools)
        background.wait_for_all()

    def before_llm_call(
        self,
        messages: Sequence[Any],
        tools: Sequence[Any] | None = None,
        session_id: str | None = None,
        *,
        keep_tools: Collection[str] = (),
        may_hide_tools: bool = True,
        system: Any = None,
        model: str | None = None,
    ) -> Turn:
        """Return the messages and tools to send, as a `Turn`. This never raises, and does not modify its arguments.

        If you force a `tool_choice`, name that tool in `keep_tools`.
        """
        return self._trim(messages, tools, session_id, keep_tools, may_hide_tools, system, {"model": model})

    def before_request(
        self,
        request: Mapping[str, Any],
        session_id: str | None = None,
        *,
        keep_tools: Collection[str] = (),
        may_hide_tools: bool = True,
        may_defer_tools: bool = True,
    ) -> Turn:
        """Trim the whole body of a Chat Completions, Responses or Anthropic Messages request. This never raises.

        `turn.request` is the body to send. It is `request` itself if nothing changed.
        Pass `may_defer_tools=False` for an agent that cannot handle a provider's own search for tools.
        """
        messages, tools = bodies.messages_of(request), shapes.get(request, "tools") or None
        keep_tools = [keep_tools] if isinstance(keep_tools, str) else keep_tools
        forced, system = [*keep_tools, *bodies.forced_tools(request)], bodies.system_of(request)
        turn = self._trim(messages, tools, session_id, forced, may_hide_tools, system, request, may_defer_tools)
        turn.request = bodies.rebuilt(request, turn.messages, turn.tools)
        return turn

    def wrap(self, client: clients.Client, session_id: clients.SessionId = None) -> clients.Client:
        """Make an OpenAI or Anthropic client trim and record each of its calls to a model, and return it.

        `session_id` may be a function, which is asked at each call.
        """
        return clients.wrap(self, client, session_id)

    def _trim(
        self,
        messages: Sequence[Any],
        tools: Sequence[Any] | None,
        session_id: str | None,
        keep_tools: Collection[str],
        may_hide_tools: bool,
        system: Any,
        request: Mapping[str, Any],
        may_defer_tools: bool = True,
    ) -> Turn:
        started, request_id = time.perf_counter(), uuid.uuid4().hex
        unchanged = Turn(messages, tools, request_id, session_id, matcher=self.matcher, is_shadow=self.shadow)

        def common() -> dict[str, Any]:
            return {
                "id": request_id,
                "requested_at": self._clock(),
                "session_id": None if session_id is None else str(session_id),
                "is_shadow": self.shadow,
                "matcher": self.matcher,
                "added_ms": round(1000 * (time.perf_counter() - started), 2),
            }

        if refusal := self._refusals.get(str(session_id)):
            unchanged.failure = refusal
            with suppress(Exception):
                self._store.add(common() | {"failure": refusal})
            return unchanged
        keep_tools = [keep_tools] if isinstance(keep_tools, str) else keep_tools
        try:
            if next(self._requests) % _RETUNE_EVERY == 0:
                self._trimmer.starts = record.tuning(self._store.latest_in_memory(record.RECENT_REQUESTS))
            rules = rules_for(messages, tools, request.get("model"), request)
            unchanged.system, unchanged.rules = system, replace(rules, may_defer=may_defer_tools)
            turn, row = self._trimmer.trim(unchanged, self._clock(), keep_tools if may_hide_tools else None)
            self._store.add(common() | row)
        except Exception as error:
            unchanged.failure = self._log_failure(error)
            with suppress(Exception):
                self._store.add(common() | {"failure": type(error).__name__})
            return unchanged
        if self.shadow:
            turn.messages, turn.tools = messages, tools
        return turn

    def after_llm_call(self, turn: Turn, response: Any) -> None:
        """Record which tools the model called, and the provider's token counts. This never raises."""
        try:
            calls, usage = shapes.read_response(response)
            if usage.input_tokens is None:
                self._warnings.once("usage", _NO_USAGE)
            for request_id in self._trimmer.cancel_earlier_tries(turn):
                self._store.update(request_id, _NO_COST)
            learnt = {} if turn.failure else self._trimmer.learn(turn, calls, usage)
            self._store.update(turn.id, usage.columns | learnt)
        except Exception as error:
            self._log_failure(error)

    def after_error(self, turn: Turn) -> None:
        """Record that the request got no answer, as after a rate limit, so that it counts in no saving."""
        self._trimmer.cancel(turn)
        self._store.update(turn.id, _NO_COST)

    def after_refusal(self, turn: Turn, reason: str) -> None:
        """Record that the provider refused the trimmed request, and leave its session unchanged from now on.

        Send the original in its place. `reason` is stored, so it should not quote the request.
        """
        turn.failure = reason
        if turn.session_id is not None:
            self._refusals.put(str(turn.session_id), reason)
        self._store.update(turn.id, {"failure": reason})
        self.after_error(turn)

    def get_tuning(self) -> dict[str, dict[str, float]]:
        """Return the values from which each intent's next conversation starts, learnt from the last 1,000 requests."""
        starts = self._trimmer.starts = record.tuning(self._store.latest(record.RECENT_REQUESTS))
        return {intent: asdict(signals) for intent, signals in starts.items()}

    def health(self) -> dict[str, Any]:
        """Return `score` and `dimensions`, from 0 to 100, and the number of `requests` behind them (at most 1,000)."""
        return record.health(self._store.latest(record.RECENT_REQUESTS))

    def close(self) -> None:
        """Write the rows that are still in memory, and close the store. The end of the process does so too."""
        self._store.close()

    def _budget_chooser(self, budget: str, seed: int) -> Callable[[str], Outcome]:
        if budget != TUNED:
            return lambda intent: Outcome(intent, budget)
        return Bandit(BUDGETS, USUAL, seed, (Outcome(**row) for row in self._store.outcomes())).choose

    def _log_failure(self, error: Exception) -> str:
        """Log the first failure of each type, and return its description."""
        cause = f"{type(error).__name__}: {error}"
        # These two are how the runtime names bad input. Others, such as a KeyError, can quote the request.
        logged = cause if type(error) in (TypeError, ValueError) else f"{type(error).__name__} (see `turn.failure`)"
        self._warnings.once(type(error).__name__, f"is passing requests through unchanged, after {logged}")
        return cause


def _load_embedder(name_or_folder: Place | None) -> Embedder | None:
    if not name_or_folder:
        return None
    try:
        from metrics_agent_runtime.embeddings import start

        return start(str(name_or_folder))
    except Exception as error:
        fix = "Install the `embeddings` extra" if isinstance(error, ImportError) else "Check `embeddings=`"
        logger.warning(
            "metrics-agent-runtime falls back to lexical matching, which hides a needed tool more often (%s). %s, "
            "or pass embeddings=None.",
            error,
            fix,
        )
        return None
