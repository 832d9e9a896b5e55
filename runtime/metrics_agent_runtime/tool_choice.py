"""The pass that decides, once for each conversation, which tools stay out of the prompt.

Tools come first in a prompt, so a changed list loses the whole cache. Where the provider can defer tools, the list never
changes. Elsewhere only the model's own search, or a forced tool, adds to it.
"""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from metrics_agent_runtime import offer, text
from metrics_agent_runtime.choices import Choice, Choices, Method
from metrics_agent_runtime.context import Context
from metrics_agent_runtime.conversation import Conversation, Decided
from metrics_agent_runtime.folder import fingerprint
from metrics_agent_runtime.prompt_cache import CacheTerms
from metrics_agent_runtime.registry import Registry, fitting
from metrics_agent_runtime.search_tool import MAX_TOOLS, SEARCH_TOOL
from metrics_agent_runtime.searches import Searches
from metrics_agent_runtime.skills import Skills
from metrics_agent_runtime.tool_savings import Proposal
from metrics_agent_runtime.turn import Turn

_MIN_TOOLS = 6
_PER_CAPABILITY = 4
# A tool is a habit if this share of the recent conversations called it, and at least two did.
_OFTEN = 0.4


@dataclass(frozen=True)
class Asking:
    """The request for which tools are chosen."""

    given: Turn
    now: float
    # The tools that it forces. If None, the agent's tools are sent as they are.
    kept: Collection[str] | None
    # Runs the earlier stages on a conversation's first request.
    decide: Callable[[Context], Decided]


@dataclass(frozen=True)
class ToolChooser:
    always: Collection[str]
    max_tools: int | None
    may_defer: bool
    skills: Skills
    choices: Choices

    def choose(self, context: Context, conversation: Conversation, decided: Decided, asking: Asking) -> str:
        """Set the tools that `context` will send, answer its searches, and describe the choice for `Turn.explain`."""
        if asking.kept is None or not context.raw_tools:
            Searches(context, Choice("", "", ""), self.skills).answer()
            return f"all {len(context.raw_tools)}"
        choice = conversation.choice = self._choice_for(context, conversation, decided, asking)
        before = choice.progress if choice.requests else None
        _follow_request(choice, context, asking)
        loaded = Searches(context, choice, self.skills, self.max_tools is not None, asking.given.is_shadow).answer()
        choice.requests, choice.last_at = choice.requests + 1, float(asking.now)
        context.sent_tools = context.registry.names - choice.left_out | loaded
        if choice.method == "hide" and not choice.left_out:
            choice.has_search = self._has_room_for_skills(context.registry)
        self.choices.put(choice, has_changed=choice.progress != before)
        context.offer, context.offers_search = _offer(context, choice), choice.has_search
        count = len(context.registry.tools)
        if not choice.left_out:
            return f"all {count}, as {choice.reason or 'the model has asked for them'}"
        rest = "deferred" if choice.method == "defer" else f"hidden behind {SEARCH_TOOL}"
        return f"{count - len(choice.left_out)} of {count}, and the others {rest}"

    def note_reply(self, conversation: Conversation, *, has_calls: bool) -> None:
        """Note that the model has given an answer, which makes the conversation count as evidence for later ones."""
        if conversation.choice and not has_calls:
            conversation.choice.is_answered = True
            self.choices.put(conversation.choice, has_changed=True)

    def _choice_for(self, context: Context, conversation: Conversation, decided: Decided, asking: Asking) -> Choice:
        """Return the conversation's choice for this list of tools, making it if there is none."""
        first_words = context.opening.request
        opening = fingerprint(first_words, sorted(self.always), self.max_tools, self.may_defer, bool(self.skills.all))
        has_begun = context.rules.is_held or any(message.role == "assistant" for message in context.messages)
        given, tool_list = asking.given, context.registry.key
        key = fingerprint(given.session_id or first_words, tool_list, given.is_shadow, context.rules.api)
        stored = self.choices.get(key)
        if stored and stored.opening != opening:
            # A subagent may share its parent's session id, and must not replace the parent's choice.
            own = self.choices.get(own_key := fingerprint(key, first_words))
            key, stored = (own_key, own) if own or not has_begun else (key, stored)
        terms = conversation.ledger.terms
        if stored and has_begun:
            return stored
        # The same opening again may be a retry, or a second conversation that we cannot tell from the first.
        if stored and stored.opening == opening and (stored.method == "defer" or _is_warm(stored, asking.now, terms)):
            return stored
        blank = Choice(key, tool_list, opening, last_at=asking.now)
        blank.revision = stored.revision if stored else 0
        earlier = conversation.choice if has_begun else None
        if earlier:
            # The agent has changed its own list. What was answered to its searches stays.
            blank.found_tools, blank.found_skills = dict(earlier.found_tools), dict(earlier.found_skills)
            if context.rules.why_keep_tools:
                rare = [name for name in earlier.rare if name in context.registry.names]
                return replace(earlier, key=key, tool_list=blank.tool_list, rare=rare, requests=0)
        if has_begun and not earlier:
            return self._resume(blank, context, terms, asking)
        found = {name for names in blank.found_tools.values() for name in names}
        return self._make(blank, context, decided, terms, {*(asking.kept or ()), *_called(context)} - found)

    def _resume(self, blank: Choice, context: Context, terms: CacheTerms, asking: Asking) -> Choice:
        """Work out the choice of a conversation that began elsewhere and left no file, from its first request."""
        called = _called(context)
        has_searched = SEARCH_TOOL in called
        if context.rules.why_keep_tools and not has_searched:
            return replace(blank, reason=context.rules.why_keep_tools)
        opening = context.opening
        choice = self._make(blank, opening, asking.decide(opening), terms, asking.kept or (), is_sure=has_searched)
        # A call with no search before it shows that the model had that tool.
        known = called[: called.index(SEARCH_TOOL)] if has_searched else called
        if choice.method == "hide" and not self.max_tools and not choice.left_out.isdisjoint(known):
            return replace(choice, method="all", reason="the conversation began with them", has_search=blank.has_search)
        return replace(choice, rare=[name for name in choice.rare if name not in known])

    def _make(
        self,
        blank: Choice,
        context: Context,
        decided: Decided,
        terms: CacheTerms,
        kept: Collection[str],
        *,
        is_sure: bool = False,
    ) -> Choice:
        """Choose the rare tools, and the way to leave them out. `is_sure` skips the question whether that pays."""
        registry = context.registry
        if reason := self._why_untouched(context):
            return replace(blank, reason=reason)
        blank.has_search = self._has_room_for_skills(registry)
        method: Method = "defer" if self.may_defer and not context.rules.why_not_defer else "hide"
        if method == "hide" and context.rules.may_bind:
            return replace(blank, reason="a search would change the list, and the model may bind its thinking to it")
        recent = self.choices.recent()
        alike = [choice for choice in recent if choice.tool_list == registry.key]
        warm = [choice for choice in alike if _is_warm(choice, blank.last_at, terms)]
        # A coding agent's request says little of the tools that it will need, and a search for a deferred one is cheap.
        blank.depends_on_request = not (registry.everyday and method == "defer") or self.max_tools is not None
        needed = {*self.always, *kept, *(tool.name for tool in registry.tools if tool.is_fixed)}
        if blank.depends_on_request:
            usual = registry.everyday | _habits(recent) if registry.everyday and not self.max_tools else set()
            needed |= usual | self._asked_for(context, decided, usual)
        else:
            needed |= registry.everyday | _shared_habits(registry, recent, warm) | _of_own_intents(registry, decided)
        blank.rare = [tool.name for tool in registry.tools if tool.name not in needed]
        if not blank.rare:
            return replace(blank, reason="each may be needed")
        proposal = _proposal(blank, context, method, terms, shares_cache=bool(warm))
        # A coding agent's history soon grows so long that one rewrite of it costs more than a modest cut saves.
        is_modest = method == "hide" and registry.everyday and not proposal.is_most_of_the_prompt
        is_sure = is_sure or bool(self.max_tools) or (context.rules.limits_tools and len(registry.tools) > MAX_TOOLS)
        if not is_sure and (is_modest or not proposal.pays(alike)):
            return replace(blank, reason="leaving some out would not clearly pay")
        is_hosted = method == "defer" and context.rules.api == "responses"
        return replace(blank, method=method, has_search=blank.has_search or not is_hosted)

    def _why_untouched(self, context: Context) -> str | None:
        """Return why not even the search tool may be added to the agent's list, or None."""
        if context.registry.defers_itself:
            return "the agent defers tools itself"
        if context.rules.binds and not self.choices.outlast_restart:
            return "the model binds its thinking to them, and a restart without a working store would forget the choice"
        return None

    def _has_room_for_skills(self, registry: Registry) -> bool:
        """Return whether the search tool is sent, for the skills' sake, even beside all of the agent's tools."""
        return bool(self.skills.all) and len(registry.tools) < MAX_TOOLS

    def _asked_for(self, context: Context, decided: Decided, usual: set[str]) -> set[str]:
        """Return the names of the tools that best fit the request, up to the policy's share of all tools' tokens."""
        if decided.route.method == "small_talk":
            return set()
        # A short reply such as "Yes" is ranked together with the user's previous message.
        requests = list(context.requests())[: 1 + (len(text.stems(text.ends(context.request))) < 3)]
        ranked = [tool for tool, _ in context.registry.ranked(*requests or [""])]
        # "Open a PR" may not resemble the name of the tool for it, so add the best of each planned capability.
        each = 1 if self.max_tools else _PER_CAPABILITY
        planned = [[tool for tool in ranked if tool.serves([capability])] for capability in decided.plan.capabilities]
        first = dict.fromkeys([*ranked[:3], *(tool for tools in planned for tool in tools[:each])])
        order = list(dict.fromkeys([*(tool for tool in ranked if tool.name in usual), *first, *ranked]))
        count = max(fitting(order, decided.policy.tool_share * context.registry.tokens), _MIN_TOOLS)
        chosen = list(dict.fromkeys([*first, *order[:count]]))
        return {tool.name for tool in chosen[: self.max_tools]}


def _proposal(choice: Choice, context: Context, method: Method, terms: CacheTerms, *, shares_cache: bool) -> Proposal:
    rare, is_hosted = set(choice.rare), method == "defer" and context.rules.api == "responses"
    tools = [tool for tool in context.registry.tools if tool.name in rare]
    rare_tokens = sum(tool.tokens - tool.heading_tokens * is_hosted for tool in tools)
    system = sum(message.tokens for message in context.messages if message.is_system)
    return Proposal(
        rare=rare,
        rare_tokens=rare_tokens,
        prefix_tokens=context.registry.tokens - rare_tokens + context.system[1] + system,
        message_tokens=context.message_tokens - system,
        is_deferred=method == "defer",
        depends_on_request=choice.depends_on_request,
        shares_cache=shares_cache,
        prices=terms.prices,
    )


def _follow_request(choice: Choice, context: Context, asking: Asking) -> None:
    """Note the tools that the model has called, and give way where this request could not work otherwise."""
    if new := context.registry.names.intersection(_called(context)).difference(choice.first_calls):
        # A new dict, as other conversations' threads may be reading the old one.
        choice.first_calls = choice.first_calls | dict.fromkeys(new, (choice.requests, context.message_tokens))
    if context.rules.is_bound:
        return
    choice.added += sorted(choice.left_out.intersection(asking.kept or ()))
    if choice.method == "hide" and context.rules.is_held:
        # The model's searches would be in the part that we cannot see, and so get no answer.
        choice.method, choice.reason = "all", str(context.rules.why_keep_tools)
    elif choice.method == "defer" and asking.given.rules.model and context.rules.why_not_defer:
        choice.method, choice.reason = "all", context.rules.why_not_defer


def _offer(context: Context, choice: Choice) -> offer.Offer:
    registry, tools = context.registry, context.raw_tools
    if choice.method != "defer":
        return offer.hiding(registry, tools, choice.left_out, has_search=choice.has_search)
    if context.rules.api == "responses":
        return offer.deferring_for_openai(registry, tools, choice.left_out, has_search=choice.has_search)
    return offer.deferring_for_anthropic(registry, tools, choice.left_out)


def _is_warm(choice: Choice, now: float, terms: CacheTerms) -> bool:
    return now - choice.last_at <= terms.lifetime


def _called(context: Context) -> list[str]:
    return [call.name for message in context.messages for call in message.calls]


def _habits(recent: list[Choice]) -> set[str]:
    """Return the names of the tools that the recent conversations called often."""
    working = [choice for choice in recent if choice.first_calls]
    counts = Counter(name for choice in working for name in choice.first_calls)
    return {name for name, count in counts.items() if count >= max(2, _OFTEN * len(working))}


def _shared_habits(registry: Registry, recent: list[Choice], warm: list[Choice]) -> set[str]:
    """Return the tools to keep by habit. While another conversation's prefix is cached, they are the ones it kept."""
    shared = [choice for choice in warm if choice.method == "defer" and not choice.depends_on_request]
    # A cache that never expires must not fix the choice for ever, so it is renewed once all of `recent` have had it.
    is_stale = len(shared) == len(recent) > 10 and all(choice.rare == shared[0].rare for choice in shared)
    return registry.names.difference(shared[-1].rare) if shared and not is_stale else _habits(recent)


def _of_own_intents(registry: Registry, decided: Decided) -> set[str]:
    """Return the tools that the request's intent names by a pattern, as only a user's own intents do."""
    patterns = [capability for capability in decided.plan.capabilities if "*" in capability]
    return {tool.name for tool in registry.tools if tool.serves(patterns)}
