"""Replaces the result of each `find_tools` call with our answer, so that the agent need not implement the tool."""

from collections import Counter
from copy import copy
from dataclasses import dataclass, field

from metrics_agent_runtime import search_tool, shapes
from metrics_agent_runtime.choices import Choice
from metrics_agent_runtime.context import Context
from metrics_agent_runtime.folder import fingerprint
from metrics_agent_runtime.registry import Tool
from metrics_agent_runtime.search_tool import MAX_TOOLS, SEARCH_TOOL
from metrics_agent_runtime.shapes import Call, Message
from metrics_agent_runtime.skills import Skill, Skills

_FOUND_UNDER_A_LIMIT = 8
Found = tuple[list[Tool], Skill | None]


@dataclass
class Searches:
    """The searches in one request. `is_limited` says that the user has set `max_tools`."""

    context: Context
    choice: Choice
    skills: Skills
    is_limited: bool = False
    is_shadow: bool = False
    _loaded: set[str] = field(default_factory=set)

    def answer(self) -> set[str]:
        """Answer the searches in place, and return the names of the tools that the messages load."""
        asked, pending, left_out = Counter[Call](), dict[str, Found](), self.choice.left_out
        for exchange in self.context.exchanges:
            for place, message in enumerate(exchange.messages):
                for call in message.calls:
                    if call.name == SEARCH_TOOL:
                        asked[call] += 1  # some servers give every call the same id
                        pending[call.id] = self._found(call, asked[call])
                    elif call.name in left_out and call.name not in self._loaded:
                        exchange.messages[place] = self._load_called(exchange.messages[place], call.name)
                if pending and (own := {key: pending.pop(key) for key in message.results if key in pending}):
                    write = self._with_references if self._answers_with_references else self._with_words
                    exchange.messages[place] = write(message, own)
        return self._loaded

    @property
    def _answers_with_references(self) -> bool:
        return self.choice.method == "defer" and self.context.rules.api == "anthropic"

    def _found(self, call: Call, repeat: int) -> Found:
        """Return what a search finds. One that the conversation has seen before finds the same again."""
        choice, query = self.choice, search_tool.query_of(call.arguments)
        key = fingerprint(call.id, query, repeat)
        if key not in choice.found_tools:
            choice.found_tools[key] = self._search(query)
            if skill := search_tool.find_skill(query, self.skills):
                choice.found_skills[key] = skill.name
        by_name = self.context.registry.by_name
        tools = [by_name[name] for name in choice.found_tools[key] if name in by_name]
        skill = next((each for each in self.skills.all if each.name == choice.found_skills.get(key)), None)
        self._loaded.update(tool.name for tool in tools)
        self.context.found_skills.update([skill.inlined] if skill else [])
        return tools, skill

    def _search(self, query: str) -> list[str]:
        """Load tools for a query, and return their names. Repeating a search reaches every tool, whatever its words."""
        choice, rules = self.choice, self.context.rules
        if choice.method == "defer" and rules.api == "responses":
            return []  # the provider's own search loads the tools, which leaves only the skills to ours
        among = choice.left_out - self._loaded
        found = search_tool.find_tools(query, self.context.registry, among, is_sparing=choice.method == "defer")
        room = self._room()
        # With little room left in the list, half of it is saved for later searches.
        most = _FOUND_UNDER_A_LIMIT if self.is_limited else max(_FOUND_UNDER_A_LIMIT, room // 2)
        found = found if room >= len(among) and not self.is_limited else found[:most]
        names = [tool.name for tool in found]
        choice.found_tokens += sum(tool.tokens for tool in found)
        if names and room and choice.method == "hide":
            # Each change of the list rewrites the cache, so the second one adds all that are left.
            takes_all = choice.additions and room >= len(choice.left_out) and not self.is_limited
            choice.added += sorted(choice.left_out) if takes_all else names[:room]
            choice.additions += 1
        return names

    def _room(self) -> int:
        """Return how many more tools the list can take."""
        rules, count, absent = self.context.rules, len(self.context.registry.tools), len(self.choice.left_out)
        if self.choice.method == "hide" and rules.is_bound:
            return 0
        return max(MAX_TOOLS - 1 - (count - absent), 0) if rules.limits_tools and count > MAX_TOOLS else absent

    def _load_called(self, message: Message, name: str) -> Message:
        """Load a tool that was called with no `find_tools` before it, as happens in shadow mode."""
        if self.choice.method == "hide" and name in self.choice.left_out:
            self._search(name)
        elif self.choice.method == "defer" and self.is_shadow:
            message = copy(message)
            message.tokens += self.context.registry.by_name[name].tokens
        self._loaded.add(name)
        return message

    def _with_words(self, message: Message, found: dict[str, Found]) -> Message:
        """Return the message with the answers as text.

        Where the list could not take a tool, being full or bound by the model's thinking, the text holds its definition.
        """
        left_out, texts = self.choice.left_out, {}
        for key, (tools, skill) in found.items():
            definitions = [tool.written for tool in tools if tool.name in left_out]
            texts[key] = "\n".join([search_tool.in_words(tools, skill), *definitions])
        return shapes.with_results(message, texts, is_answer=True)

    def _with_references(self, message: Message, found: dict[str, Found]) -> Message:
        """Return the message with references to the deferred tools. Its tokens include their definitions."""
        left_out = self.choice.left_out
        deferred = {key: [tool for tool in tools if tool.name in left_out] for key, (tools, _) in found.items()}
        contents = {key: search_tool.as_references(deferred[key]) or search_tool.in_words(*found[key]) for key in found}
        answered = shapes.with_results(message, contents, is_answer=True)
        # Anthropic refuses a result that mixes references with text, so a skill follows the results.
        if skills := [skill for key, (_, skill) in found.items() if skill and deferred[key]]:
            blocks = [*answered.raw["content"], *({"type": "text", "text": skill.inlined} for skill in skills)]
            answered = shapes.read_message(answered.raw | {"content": blocks})
            answered.text = message.text  # a skill is not the user's request
        answered.tokens += sum(tool.tokens for tools in deferred.values() for tool in tools)
        return answered
