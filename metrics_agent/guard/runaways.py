"""Puts a session's latest steps to the product's one rule for a runaway."""

from typing import Any

from metrics_agent.guard.thread import Thread
from metrics_agent.metrics.spend.runaway_rule import Step, find_runaway


def runaway_in(threads: list[Thread], session_id: str) -> str | None:
    """Return the evidence that the session has run away, or None."""
    # A subagent's steps may be in its own file and in its parent's. A call that has not ended proves nothing yet.
    kept = {(step["thread"], key): step for thread in threads for key, step in thread.steps.items()}
    ended = [step for step in kept.values() if "tool" not in step or "outcome" in step]
    # A subagent gets no prompts, so only this ends the loop of one that was stopped.
    prompted_at = max((step["at"] for step in ended if "prompt" in step), default=0)
    ended = [step for step in ended if step["thread"] == session_id or step["at"] >= prompted_at]
    found = (
        find_runaway(_step(step, session_id) for step in sorted(ended, key=lambda step: step["at"])) if ended else None
    )
    return found and f"{found.evidence}, for ${found.usd:,.2f} so far (${found.usd_per_hour:,.2f} an hour)."


def _step(kept: dict[str, Any], session_id: str) -> Step:
    agent = "" if kept["thread"] == session_id else kept["thread"]
    if "tool" not in kept:
        return Step(kept["at"], kept.get("usd", 0), agent, prompt=kept.get("prompt"))
    has_changed = kept["outcome"] == "ok" and (kept["kind"] == "edit" or kept.get("commits"))
    return Step(
        kept["at"],
        agent=agent,
        tool=kept["tool"],
        arguments=kept["arguments"],
        file=kept.get("file"),
        failed=kept["outcome"] == "failed",
        argument_chars=kept["size"],
        result_chars=kept["chars"],
        is_poll=kept["kind"] == "poll",
        is_change=kept["kind"] == "change",
        progress=kept.get("task_change") or (kept["arguments"] if has_changed else None),
    )
