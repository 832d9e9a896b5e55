"""Stage 5: chooses the tools, clears old results and adds notes, as passes over a `Context`."""

from dataclasses import dataclass, field

from metrics_agent_runtime import text
from metrics_agent_runtime.clearing import clear_old_results
from metrics_agent_runtime.context import Context, note
from metrics_agent_runtime.conversation import Conversation, Decided
from metrics_agent_runtime.history import Step
from metrics_agent_runtime.journal import Journal
from metrics_agent_runtime.memory import Memories
from metrics_agent_runtime.search_tool import SEARCH_TOOL
from metrics_agent_runtime.skills import Decision, Skills
from metrics_agent_runtime.tool_choice import Asking, ToolChooser
from metrics_agent_runtime.turn import Stage, Turn
from metrics_agent_runtime.warn import Warnings

_SKILL_INDEX = f"Skills that {SEARCH_TOOL} can load:"
_NOT_KEPT = "the model binds its thinking to them, which needs a session_id and a store that can be written"


@dataclass(frozen=True)
class Compiled:
    stages: list[Stage]
    skill: Decision | None
    was_over_budget: bool
    steps: list[Step]


@dataclass
class Compiler:
    chooser: ToolChooser
    skills: Skills
    memories: Memories
    journal: Journal
    warnings: Warnings = field(default_factory=Warnings)

    def compile(
        self,
        context: Context,
        conversation: Conversation,
        decided: Decided,
        asking: Asking,
    ) -> Compiled:
        """Trim `context` in place, and return what each pass did."""
        stages = []

        def done(name: str, decision: str) -> None:
            stages.append(Stage(name, decision, context.tokens))

        self.journal.restore(context, conversation, asking.given)
        for exchange in context.exchanges:
            exchange.note = note(conversation.notes.get(exchange.anchor, ())) if exchange.anchor else None
        done("tools", self.chooser.choose(context, conversation, decided, asking))
        # A short "go on" in the middle of large work must not shrink the budget.
        conversation.token_budget = max(conversation.token_budget, decided.policy.token_budget)
        steps, decision = clear_old_results(context, conversation, decided.policy.history_depth, asking.now)
        done("history", decision)
        was_over_budget = context.message_tokens > conversation.token_budget
        may_add_note = self._may_add_note(context, conversation, asking.given)
        skill = self._add_note(context, conversation, decided) if may_add_note else None
        self.journal.save(context, conversation, asking.given, steps)
        added = conversation.notes.get(decided.anchor, []) if decided.anchor else []
        about_skill = (
            f"; skill {skill.ranked[0][0].name} at {skill.ranked[0][1]:.2f}: {skill.skip_reason or 'inlined'}"
            if skill
            else ""
        )
        done("notes", f"{len(added)} of memory, skills and guidance{about_skill}")
        return Compiled(stages, skill, was_over_budget, steps)

    def _may_add_note(self, context: Context, conversation: Conversation, given: Turn) -> bool:
        """Return whether a note may be added or changed. If memories or skills cannot be sent at all, warn once."""
        reason, has_own = context.rules.why_no_notes, bool(self.memories.all or self.skills.all)
        if context.rules.binds and not reason:
            # A note ties the conversation to the runtime, which a plan alone is not worth.
            if not has_own or context.anchor is None or context.anchor in conversation.notes:
                return False
            # The reply's thinking is bound to what stood before it.
            if any(message.role == "assistant" for message in context.exchanges[-1].messages):
                return False
            reason = None if self.journal.can_keep(context, given) else _NOT_KEPT
        if reason and has_own:
            self.warnings.once(reason, f"is not adding memories or skills to some requests, as {reason}.")
        return not reason

    def _add_note(self, context: Context, conversation: Conversation, decided: Decided) -> Decision | None:
        """Put memories, a skill and the plan before the user's latest message.

        Return the skill decision, if one was made.
        """
        if decided.anchor is None:
            return None
        already_sent = {
            part
            for exchange in context.exchanges
            if exchange.anchor
            for part in conversation.notes.get(exchange.anchor, ())
        }
        if decided.anchor in conversation.notes:
            # The note that held the core memories may have been compacted away.
            conversation.notes[decided.anchor] += self.memories.core(already_sent)
            context.exchanges[-1].note = note(conversation.notes[decided.anchor])
            return None
        already_sent |= context.found_skills
        request = text.ends(context.request)
        parts = self.memories.recall(request, decided.policy.memory_layers, already_sent)
        decision = (
            self.skills.decide(request, already_sent, conversation.token_budget // 2) if self.skills.all else None
        )
        if decision and not decision.skip_reason:
            parts.append(decision.ranked[0][0].inlined)
        is_indexed = decided.route.method == "small_talk" or any(part.startswith(_SKILL_INDEX) for part in already_sent)
        if decision and decision.index and context.offers_search and not is_indexed:
            parts.append(f"{_SKILL_INDEX}\n{decision.index}")
        if decided.plan.guidance and decided.route.method != "lock":
            parts.append(decided.plan.guidance)
        conversation.notes[decided.anchor] = parts
        context.exchanges[-1].note = note(parts)
        return decision
