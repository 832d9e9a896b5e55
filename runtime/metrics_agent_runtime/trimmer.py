"""Takes one request through the stages, and keeps each conversation's state."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

from metrics_agent_runtime import shapes
from metrics_agent_runtime.bandit import Outcome
from metrics_agent_runtime.clearing import steps_in
from metrics_agent_runtime.compiler import Compiler
from metrics_agent_runtime.complexity import complexity
from metrics_agent_runtime.context import Context, parse
from metrics_agent_runtime.conversation import Conversation, Decided
from metrics_agent_runtime.detours import charge_detours
from metrics_agent_runtime.history import Gaps
from metrics_agent_runtime.ledger import Bill, Ledger
from metrics_agent_runtime.locks import Recent
from metrics_agent_runtime.message_cache import MessageCache
from metrics_agent_runtime.planner import plan
from metrics_agent_runtime.policy import USUAL, Signals, policy
from metrics_agent_runtime.prompt_cache import Prices, Segment
from metrics_agent_runtime.registry import Registry
from metrics_agent_runtime.router import Router
from metrics_agent_runtime.search_tool import DESCRIPTION, SEARCH_TOOL
from metrics_agent_runtime.shapes import Call, Usage
from metrics_agent_runtime.tool_choice import Asking
from metrics_agent_runtime.turn import Stage, Turn

if TYPE_CHECKING:
    from metrics_agent_runtime.embeddings import Embedder

_MAX_CONVERSATIONS = 1000
_MAX_REGISTRIES = 16
_MAX_TRIES = 100
# Parsed messages hold their text, so fewer conversations keep them.
_MAX_PARSED = 64
Row = dict[str, Any]


@dataclass
class _Pending:
    """What is kept of a request until its response comes."""

    conversation: Conversation
    bill: Bill
    gaps: Gaps
    hidden_tools: dict[str, int]  # their tokens, by name
    unsent_tokens: int
    earlier_tries: tuple[str, ...]  # the ids of the requests just before it that had the same prompt
    is_counted: bool = True

    def set_counted(self, *, is_counted: bool) -> None:
        """Put the request's saving into the conversation's total, or take it out."""
        with self.conversation.lock:
            self.conversation.ledger.saved_usd += (is_counted - self.is_counted) * self.bill.saved_usd
            self.is_counted = is_counted


class Trimmer:
    def __init__(
        self,
        router: Router,
        compiler: Compiler,
        embedder: Embedder | None,
        prices: Prices,
        *,
        mode_seconds: float,
        tool_share: float,
    ) -> None:
        self.router, self.compiler, self.embedder, self.prices = router, compiler, embedder, prices
        self.mode_seconds, self.tool_share = mode_seconds, tool_share
        self.starts: dict[str, Signals] = {}
        # Given a new conversation's intent, returns its budget, with totals for us to keep up.
        self.choose_budget: Callable[[str], Outcome] = lambda intent: Outcome(intent, USUAL)
        self._conversations = Recent[Conversation](_MAX_CONVERSATIONS)
        self._registries = Recent[Registry](_MAX_REGISTRIES)
        self._parsed = Recent[MessageCache](_MAX_PARSED)
        self._pending = Recent[_Pending](_MAX_CONVERSATIONS)
        self._heads = Recent[list[float]](_MAX_CONVERSATIONS), Recent[list[float]](_MAX_CONVERSATIONS)

    def trim(self, given: Turn, now: float, kept_tools: Collection[str] | None) -> tuple[Turn, Row]:
        """Return the turn to send, and its row for the store."""
        if not isinstance(given.messages, list | tuple) or not isinstance(given.tools or [], list | tuple):
            raise TypeError("messages and tools must be lists")
        key = _conversation_key(given)
        conversation = self._conversations.get_or_make(key, lambda: Conversation(Ledger(self.prices, *self._heads)))
        with conversation.lock:
            return self._trim(given, key, conversation, now, kept_tools)

    def _trim(
        self, given: Turn, key: Hashable, conversation: Conversation, now: float, kept_tools: Collection[str] | None
    ) -> tuple[Turn, Row]:
        context, ledger, cuts = self._parse(given, key), conversation.ledger, conversation.cuts
        context.rules, context.system = given.rules.with_model(conversation.model), _system_segment(given)
        ledger.terms.read_marks(given.messages)
        detours = cuts.detour_tokens(steps_in(context)) if cuts.detours else {}
        whole = context.prompt({place: -tokens for place, tokens in detours.items()})
        earlier = conversation.decided
        is_same = earlier and (earlier.anchor, earlier.request_digest) == (context.anchor, hash(context.request))
        decided = earlier if earlier and is_same else self._decide(context, conversation, now)
        if conversation.outcome is None:
            conversation.outcome, conversation.first_request_id = self.choose_budget(decided.intent), given.id
            conversation.budget = conversation.outcome.budget
        asking = Asking(given, now, kept_tools, lambda opening: self._decide(opening, Conversation(ledger), now))
        compiled = self.compiler.compile(context, conversation, decided, asking)
        if compiled.skill:
            self.compiler.skills.record(compiled.skill, now)
        unsent = cuts.unsent_tokens(compiled.steps)
        bill = ledger.charge(whole, context.prompt({compiled.steps[0].place: unsent} if unsent else None), now)
        messages, tools = context.render()
        is_partial = context.sent_tools != context.registry.names
        stages = _describe_stages(decided, given.matcher, whole.tokens) + compiled.stages
        turn = replace(
            given,
            messages=messages,
            tools=tools if given.tools and kept_tools is not None else given.tools,
            intent=decided.intent,
            confidence=decided.confidence,
            complexity=decided.complexity,
            policy=decided.policy,
            plan=decided.plan,
            rules=context.rules,
            stages=[replace(stage, tokens=round(ledger.scale.counted(stage.tokens))) for stage in stages],
            chosen_tools=frozenset(context.sent_tools) if context.offers_search or is_partial else None,
        )
        _show_cost(turn, bill)
        row = _row(turn, decided, earlier, context) | {
            **{f"start_{name}": value for name, value in asdict(self.starts.get(decided.intent, Signals())).items()},
            "was_over_budget": compiled.was_over_budget,
            "kept_prefix": bill.trimmed.match.continues if bill.whole.cached > whole.head else None,
            "unchanged_reason": _why_unchanged(context, bill),
            "budget": conversation.budget,
            "first_request_id": conversation.first_request_id,
        }
        assert conversation.signals
        conversation.signals.observe("pressure", compiled.was_over_budget)
        conversation.requests += 1
        chosen = turn.chosen_tools
        hidden = {
            tool.name: tool.tokens for tool in context.registry.tools if chosen is not None and tool.name not in chosen
        }
        digest = hash(tuple(whole.digests))
        tries = conversation.tries[1][-_MAX_TRIES:] if conversation.tries[0] == digest else ()
        conversation.tries = digest, (*tries, turn.id)
        self._pending.put(turn.id, _Pending(conversation, bill, cuts.gaps(compiled.steps), hidden, unsent, tries))
        return turn, row

    def learn(self, turn: Turn, calls: Sequence[Call], usage: Usage) -> Row:
        """Correct the request's cost by its response, and return the changes to its row.

        The tool choice is scored by the tools that the model called. A call to `find_tools` counts as a miss.
        """
        pending = self._pending.pop(turn.id)
        if pending is None:
            return {}
        pending.set_counted(is_counted=True)
        with pending.conversation.lock:
            return self._learn(pending, turn, calls, usage)

    def _learn(self, pending: _Pending, turn: Turn, calls: Sequence[Call], usage: Usage) -> Row:
        conversation, bill = pending.conversation, pending.bill
        self.compiler.chooser.note_reply(conversation, has_calls=bool(calls))
        conversation.model = usage.model or conversation.model
        conversation.ledger.settle(bill, usage, is_shadow=turn.is_shadow, unsent_tokens=pending.unsent_tokens)
        rereads = charge_detours(
            conversation, bill, calls, pending.gaps, pending.hidden_tools, is_shadow=turn.is_shadow
        )
        _show_cost(turn, bill)
        assert conversation.outcome
        conversation.outcome.add(bill.whole.usd, bill.trimmed.usd, rereads)
        row: Row = {**bill.columns, "rereads": rereads}
        if calls and conversation.signals:
            hits = sum(call.name not in pending.hidden_tools and call.name != SEARCH_TOOL for call in calls)
            row["tool_accuracy"] = hits / len(calls)
            conversation.signals.observe("tool_accuracy", row["tool_accuracy"])
        return row

    def cancel(self, turn: Turn) -> None:
        """Take back the saving of a request that got no answer, so that retries cannot pay for a cut."""
        if pending := self._pending.pop(turn.id):
            pending.set_counted(is_counted=False)

    def cancel_earlier_tries(self, turn: Turn) -> list[str]:
        """Take back the savings of the unanswered requests that this one repeats, and return their ids.

        One that is answered after all, as when several answers are drawn at once, counts again.
        """
        answered, cancelled = self._pending.get(turn.id), []
        for request_id in answered.earlier_tries if answered else ():
            if (pending := self._pending.get(request_id)) and pending.is_counted:
                pending.set_counted(is_counted=False)
                cancelled.append(request_id)
        return cancelled

    def _parse(self, given: Turn, key: Hashable) -> Context:
        tools = [tool for tool in given.tools or () if shapes.tool_part(tool, "name") != SEARCH_TOOL]
        own = [tool for tool in given.tools or () if shapes.tool_part(tool, "name") == SEARCH_TOOL]
        if any(shapes.tool_part(tool, "description") != DESCRIPTION for tool in own):
            raise ValueError(f"the agent has a tool of its own named {SEARCH_TOOL}. Rename it")
        return parse(self._parsed.get_or_make(key, MessageCache).read(given.messages), tools, self.registry_of(tools))

    def registry_of(self, tools: Sequence[Any]) -> Registry:
        own = [tool for tool in tools if shapes.tool_part(tool, "name") != SEARCH_TOOL]
        return self._registries.get_or_make(shapes.compact_json(own), lambda: Registry(own, self.embedder))

    def _decide(self, context: Context, conversation: Conversation, now: float) -> Decided:
        route, lock = conversation.hold_mode(self.router.route(context.request), now, self.mode_seconds)
        if conversation.decided and conversation.signals:
            conversation.signals.observe("stability", route.intent == conversation.decided.intent)
        signals = conversation.signals = conversation.signals or replace(self.starts.get(route.intent, Signals()))
        confidence = round(0.6 * route.confidence + 0.2 * lock + 0.2 * signals.stability, 4)
        planned = plan(route, {intent.name: intent for intent in self.router.intents}, context.registry)
        score, signs = complexity(context.request, len(planned.capabilities))
        allowed = policy(score, confidence, signals, self.tool_share)
        conversation.decided = Decided(
            context.anchor, hash(context.request), route, confidence, score, signs, allowed, planned
        )
        return conversation.decided


def _conversation_key(given: Turn) -> Hashable:
    """Return the session's id, or else the hashes of the first message and the first user message."""
    if given.session_id is not None:
        return str(given.session_id)
    opening = next((raw for raw in given.messages if shapes.get(raw, "role") == "user"), None)
    return tuple(shapes.read_message(raw).digest for raw in (*given.messages[:1], opening) if raw is not None)


def _system_segment(given: Turn) -> Segment:
    """Return the hash and size of what stands between the tools and the messages. Each model has its own cache."""
    system = shapes.read_message({"role": "system", "content": given.system})
    return hash((given.rules.model, system.digest)), system.tokens if given.system else 0


def _why_unchanged(context: Context, bill: Bill) -> str | None:
    """Return the provider's rule that forbids a change, or else why none was made. None means that one was."""
    if context.rules.reasons:
        return context.rules.reasons[0]
    return (
        "there was no safe change that would pay" if bill.whole.prompt.digests == bill.trimmed.prompt.digests else None
    )


def _show_cost(turn: Turn, bill: Bill) -> None:
    turn.tokens_before, turn.tokens_after = bill.whole.tokens, bill.trimmed.tokens
    turn.usd_before, turn.usd_after = bill.whole.usd, bill.trimmed.usd


def _describe_stages(decided: Decided, matcher: str, tokens: int) -> list[Stage]:
    route, allowed = decided.route, decided.policy
    signs = ", ".join(f"{name} {part}" for name, part in decided.signs.items())
    decisions = {
        "router": f"{route.intent} by {route.method} ({', '.join(route.rules) or 'no rule'}), confidence {decided.confidence:.2f}; "
        f"{matcher} matching",
        "complexity": f"{decided.complexity:.2f} ({signs})",
        "policy": f"{allowed.token_budget:,} tokens, {allowed.history_depth} turns, {allowed.memory_layers} memory layers, "
        f"{allowed.tool_share:.0%} of the tools",
        "planner": decided.plan.guidance or ", ".join(decided.plan.capabilities) or "no capability",
    }
    return [Stage(name, decision, tokens) for name, decision in decisions.items()]


def _row(turn: Turn, decided: Decided, earlier: Decided | None, context: Context) -> Row:
    is_new = decided is not earlier
    shown = ("intent", "confidence", "complexity", "tokens_before", "tokens_after", "usd_before", "usd_after")
    return {name: getattr(turn, name) for name in shown} | {
        "method": decided.route.method if is_new else None,
        "rules": ",".join(decided.route.rules) if is_new else None,
        "intent_changed": decided.intent != earlier.intent if earlier and is_new else None,
        "token_budget": decided.policy.token_budget,
        "history_depth": decided.policy.history_depth,
        "tool_share": decided.policy.tool_share,
        "tools_before": len(context.registry.tools),
        "tools_after": sum(tool.name in context.sent_tools for tool in context.registry.tools),
    }
