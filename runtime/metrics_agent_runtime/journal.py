"""Keeps each conversation's notes and cuts on disk, for a model that has bound its thinking to them.

A request without them is refused, even after a restart. No cut is made for a model that is known to bind, but that may
show only later: the request names no model, or an alias, or the agent switches models.

A file holds hashes, the plan and the list of skills. It holds no message, memory or skill's body.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from metrics_agent_runtime import history, text
from metrics_agent_runtime.clearing import steps_in
from metrics_agent_runtime.context import Context
from metrics_agent_runtime.conversation import Anchor, Conversation
from metrics_agent_runtime.folder import Folder, fingerprint
from metrics_agent_runtime.history import Step
from metrics_agent_runtime.turn import Turn

_NO_EDITS: dict[str, Any] = {"notes": {}, "cleared": [], "restored": [], "has_bound": False}


class Journal:
    """`private` are the texts that a note may hold and that are stored by their hash."""

    def __init__(self, folder: Folder, private: Iterable[str]) -> None:
        self._folder = folder
        self._hashes = {part: fingerprint(part) for part in private}
        self._private = {key: part for part, key in self._hashes.items()}
        folder.prune()

    def can_keep(self, context: Context, given: Turn) -> bool:
        """Return whether a new note would outlast a restart. With no id, conversations that open alike share a file."""
        return given.session_id is not None and context.rules.api != "responses" and self._folder.is_writable()

    def restore(self, context: Context, conversation: Conversation, given: Turn) -> None:
        """Give the conversation the notes and cuts that another process made, if the model is bound to them."""
        stored = self._read(_key(context, given)) if context.rules.is_signed else _NO_EDITS
        conversation.has_bound |= stored["has_bound"] or bool(context.rules.model and context.rules.binds)
        context.rules = replace(context.rules, has_bound=conversation.has_bound and context.rules.is_signed)
        if not context.rules.is_bound or not (stored["notes"] or stored["cleared"]):
            return
        for name, anchor in _anchors(context):
            if name in stored["notes"]:
                parts = (part.get("text") or self._private.get(part["hash"]) for part in stored["notes"][name])
                conversation.notes.setdefault(anchor, list(filter(None, parts)))
        steps, cuts, cleared = steps_in(context), conversation.cuts, set(stored["cleared"])
        for stub, original in history.stubs(steps):
            if _name(stub) in stored["restored"]:
                cuts.restored.setdefault(stub.key, original.result)
        for step in cuts.restore(steps):
            if step.key not in cuts.placeholders and _name(step) in cleared:
                cuts.placeholders[step.key] = history.placeholder(step)

    def save(self, context: Context, conversation: Conversation, given: Turn, steps: list[Step]) -> None:
        """Store the notes and cuts that this request sends, if they have changed."""
        if self._folder.path is None or context.rules.api == "responses":
            return
        key = _key(context, given)
        stored = self._read(key)
        # The notes of messages that were rewound stay, as the agent may go back to them.
        rewound = stored["notes"] if context.rules.is_bound and given.session_id is not None else {}
        notes = rewound | {
            name: [self._as_stored(part) for part in conversation.notes.get(anchor, ())]
            for name, anchor in _anchors(context)
        }
        edits = {
            "notes": {name: parts for name, parts in notes.items() if parts},
            "cleared": [_name(step) for step in steps if step.key in conversation.cuts.placeholders],
            "restored": [_name(step) for step in steps if step.key in conversation.cuts.restored],
            "has_bound": conversation.has_bound,
        }
        if edits != stored:
            self._folder.write(key, edits)

    def _as_stored(self, part: str) -> dict[str, str]:
        return {"hash": self._hashes[part]} if part in self._hashes else {"text": part}

    def _read(self, key: str) -> dict[str, Any]:
        stored = self._folder.read(key)
        return stored if isinstance(stored, dict) and stored.keys() == _NO_EDITS.keys() else _NO_EDITS


def _key(context: Context, given: Turn) -> str:
    return fingerprint(given.session_id, given.is_shadow, context.opening.request)


def _anchors(context: Context) -> Iterator[tuple[str, Anchor]]:
    """Yield each user message's anchor, with a name for it that is the same in every process."""
    for exchange in context.exchanges:
        if exchange.anchor:
            yield fingerprint(exchange.turn, text.ends(exchange.messages[0].spoken)), exchange.anchor


def _name(step: Step) -> str:
    return f"{step.number} {step.call.id}"
