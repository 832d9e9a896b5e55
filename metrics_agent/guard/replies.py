"""Each agent's own form of reply. The one that ends a run in Claude Code would let the tool run in Codex."""

from __future__ import annotations

AGENTS = ("claude_code", "codex")
# The events that `guard install` sets. Others get no stop: on `Stop`, blocking means "keep working".
EVENTS = {"claude_code": ("PreToolUse", "UserPromptSubmit"), "codex": ("PreToolUse", "UserPromptSubmit", "PreCompact")}
_CLAUDE_CODE_ALSO = ("PostToolUse", "PostToolUseFailure", "PostToolBatch")
_TO_THE_MODEL = (
    "Every further tool call will be refused. Do not retry or lift this yourself: end your turn and tell the user."
)


def stop(agent: str, event: str, reason: str) -> dict[str, object] | None:
    """Return the reply that stops the most that this event can, or None if it can stop nothing."""
    ending = {"continue": False, "stopReason": reason}
    if event == "PreToolUse":
        denial = {"hookEventName": event, "permissionDecision": "deny"}
        reply = {"hookSpecificOutput": denial | {"permissionDecisionReason": f"{reason}\n{_TO_THE_MODEL}"}}
        return {**reply, **ending} if agent == "claude_code" else {**reply, "systemMessage": reason}
    if event == "UserPromptSubmit":
        return {"decision": "block", "reason": reason}
    return ending if event in (_CLAUDE_CODE_ALSO if agent == "claude_code" else ("PreCompact", "PostCompact")) else None


def warning(text: str) -> dict[str, object]:
    """Return a reply that both agents show to the user, and that decides nothing."""
    return {"systemMessage": text}
