"""Marks the tool calls that taught the agent nothing: loops, and unchanged files that were read again."""

from collections import defaultdict

from metrics_agent.metrics.savings.records import Call, Conversation, ToolUse

LOOPS, REREADS = "stop_loops", "skip_rereads"


def mark_waste(conversation: Conversation, repeats: int) -> None:
    """Set `waste` on the conversation's tool calls. A loop is the same call over `repeats` times."""
    uses = [(call, use) for call in conversation.calls for use in call.results if use.arguments_hash is not None]
    for action, found in ((REREADS, _rereads(uses)), (LOOPS, _loops(uses, repeats))):
        for call, use in found:
            use.waste, call.has_waste, conversation.has_waste = action, True, True


def _rereads(uses: list[tuple[Call, ToolUse]]) -> list[tuple[Call, ToolUse]]:
    """Return the reads with the arguments and the size of an earlier one, and no edit of that file between."""
    seen: dict[int | None, set[tuple[int | None, int | None]]] = defaultdict(set)
    found = []
    for call, use in uses:
        if use.kind == "edit" and use.file_hash is None:
            seen.clear()
        elif use.kind == "edit":
            seen.pop(use.file_hash, None)
        elif use.is_read:
            if (key := (use.arguments_hash, use.result_chars)) in seen[use.file_hash]:
                found.append((call, use))
            seen[use.file_hash].add(key)
    return found


def _loops(uses: list[tuple[Call, ToolUse]], repeats: int) -> list[tuple[Call, ToolUse]]:
    """Return all but the first of equal calls with no new edit between, as the smell `repeated_call` counts them."""
    edits: set[int | None] = set()
    runs = defaultdict(list)
    for call, use in uses:
        if use.kind == "edit" and use.outcome != "failed":
            edits.add(use.arguments_hash)
        if use.kind != "poll":
            runs[len(edits), use.tool, use.arguments_hash].append((call, use))
    return [each for run in runs.values() if len(run) > repeats for each in run[1:]]
