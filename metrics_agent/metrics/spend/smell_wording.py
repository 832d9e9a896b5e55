"""What each smell says of a session: the figure that fired with its threshold, and advice that fits the case."""

from collections.abc import Callable
from typing import Any, NamedTuple

from metrics_agent.config import smells as settings
from metrics_agent.metrics.spend.rebuild_causes import RebuildCauses
from metrics_agent.warehouse.connection import Row
from metrics_agent.warehouse.derived import LONG_CONTEXT_TOKENS
from reports.render import words

# A search or a review can take this many tool calls and edit nothing.
USUAL_CALLS_WITHOUT_EDIT = 100
# Up to this share of tool calls fail or are repeated in ordinary work.
USUAL_WASTED_SHARE = 0.3
# With less than this share of its input uncached, a session has little to gain from more caching.
WELL_CACHED_BELOW = 0.2

# How a user starts afresh, where the agent has commands for it.
_FRESH_START = {
    "claude_code": "Run /clear between tasks, and /compact between the steps of one.",
    "codex": "Run /new between tasks, and /compact between the steps of one.",
}
_BEFORE_A_BREAK = {"claude_code": "Run /compact before a break, or /clear after it."}
# The record does not say what changed. In real sessions, half of such rebuilds followed a slash command or a skill.
_STEADY_PREFIX = {
    "claude_code": "Look for a slash command, skill, change of mode or MCP server just before each. "
    "Use those early in a session, while its context is small."
}
_CAUSES = {
    "short_pause": "after a pause of under an hour",
    "long_pause": "after a pause of over an hour",
    "changed_prefix": "after a change early in the context",
    "model_change": "after a change of model",
}


class Description(NamedTuple):
    detail: str
    advice: str


Describer = Callable[[Row, Any], Description]


def runaway(session: Row, limits: object) -> Description:
    return Description(
        session["runaway_evidence"],
        _if_running(session) + "Remove what it was stuck on. `metrics-agent guard install` stops the next one for you.",
    )


def repeated_call(session: Row, limits: settings.RepeatedCall) -> Description:
    return Description(
        f"{session['repeated_tool']} was called {session['repeats']:,} times with the same arguments and no edit between "
        f"(threshold {limits.repeats:,})",
        _if_running(session) + "Tell the agent to stop and ask after two identical attempts.",
    )


def cache_churn(session: Row, limits: settings.CacheChurn) -> Description:
    causes: RebuildCauses = session["rebuild_causes"]
    return Description(
        f"the prompt cache was rebuilt {words.count(session['cache_rebuilds'], 'time')} (threshold {limits.rebuilds:,}): "
        + words.listing([f"{count:,} {_CAUSES[cause]}" for cause, count in causes.counts.items()]),
        _cache_advice(causes, session),
    )


def _cache_advice(causes: RebuildCauses, session: Row) -> str:
    """Return the advice for the costliest cause."""
    cause, saving = next(iter(causes.counts), None), causes.hour_cache_saving_usd
    runtime = session["runtime"]
    if cause == "model_change":
        return "Each model has its own cache. Keep to one in a session, and give a subagent the work for another."
    if cause == "changed_prefix":
        return _STEADY_PREFIX.get(
            runtime, "Keep the system prompt, the tool list and earlier messages the same in every call."
        )
    before_a_break = _BEFORE_A_BREAK.get(runtime, "After a break, start a new session from a short summary.")
    if session["parent_session_id"]:
        before_a_break = "Shorten the commands and approvals that the subagent waits for."
    if cause == "long_pause":
        return f"No cache lasts that long. {before_a_break}"
    if causes.is_on_hour_cache or saving is None:
        return before_a_break
    if saving < 0.01:
        return f"A longer cache would not have paid here. {before_a_break}"
    return (
        f"The 1-hour cache would have saved {words.dollars(saving)} here, net of its dearer writes. "
        "The savings command says whether it pays over all sessions."
    )


def tool_thrashing(session: Row, limits: settings.ToolThrashing) -> Description:
    failed, calls = session["failed_tool_calls"], session["tool_calls"]
    return Description(
        f"{failed:,} of {calls:,} tool calls failed ({_against(failed / calls, limits.failure_share)})",
        _fix_failures(session),
    )


def high_error_rate(session: Row, _limits: settings.HighErrorRate) -> Description:
    if session["is_running"]:
        return Description("its latest turn ended in an error", "See whether it is waiting for someone to retry.")
    return Description(
        f"the session ended in an error, after {words.count(session['api_calls'], 'call')}",
        "Read its last error before "
        + ("the job runs again." if session["cron_job_id"] else "you resume it or start the work again."),
    )


def loop_trap(session: Row, limits: settings.LoopTrap) -> Description:
    top, calls = session["top_tool_calls"], session["tool_calls"]
    detail = f"{session['top_tool']} made {top:,} of {calls:,} tool calls ({_against(top / calls, limits.top_share)})"
    if _has_stalled(session):
        detail += f", with {session['most_calls_without_edit']:,} in a row and no edit"
    elif failed := session["failed_tool_calls"] - session["doubtful_failures"]:
        detail += f", and {failed:,} failed"
        if failed > USUAL_WASTED_SHARE * calls:
            return Description(detail, _fix_failures(session))
    return Description(detail, _check_progress(session))


def context_rotation(session: Row, limits: settings.ContextRotation) -> Description:
    uncached, out = session["tokens_in"], session["tokens_out"]
    cached = session["cache_read_tokens"] + session["cache_write_tokens"]
    if uncached / (uncached + cached) < WELL_CACHED_BELOW:
        advice = "Caching already works. Only smaller tool results and attachments would cut the rest."
    elif session["api_calls"] <= 1:
        advice = "Send less with the call: attach only what the answer needs."
    elif cached:
        share = words.share(session["cache_read_tokens"] / (uncached + cached))
        advice = f"Only {share} of its input came from the cache. Keep the start of the prompt the same in every call."
    else:
        advice = (
            "No cached input is recorded. Turn on prompt caching if the provider has it, or send less with each call."
        )
    return Description(
        f"{uncached:,} uncached tokens went in for {out:,} out "
        f"({words.share(out / uncached)}; threshold {words.share(limits.output_ratio)})",
        advice,
    )


def massive_session(session: Row, limits: settings.MassiveSession) -> Description:
    calls, tokens = session["api_calls"], session["tokens_in"] + session["tokens_out"]
    fired = [f"made {words.count(calls, 'call')} (threshold {limits.api_calls:,})"] if calls > limits.api_calls else []
    if tokens > limits.tokens:
        fired.append(f"used {tokens:,} tokens of uncached input and output (threshold {limits.tokens:,})")
    detail = f"it {' and '.join(fired)}"
    if _has_stalled(session):
        stalled = f"{session['most_calls_without_edit']:,} tool calls in a row edited nothing"
        return Description(f"{detail}, and {stalled}", _check_progress(session))
    if (session["peak_context_tokens"] or 0) <= LONG_CONTEXT_TOKENS:
        return Description(detail, _check_progress(session))
    if session["parent_session_id"]:
        advice = "Give each subagent a smaller part of the task."
    else:
        advice = _FRESH_START.get(session["runtime"], "Split the task, or start a new session between its steps.")
    return Description(
        f"{detail}, and its context reached {words.compact(session['peak_context_tokens'])} tokens", advice
    )


def _against(share: float, threshold: float) -> str:
    return f"{words.share(share)}; threshold {words.share(threshold)}"


def _has_stalled(session: Row) -> bool:
    return bool((session["most_calls_without_edit"] or 0) > USUAL_CALLS_WITHOUT_EDIT)


def _if_running(session: Row) -> str:
    return "Stop it if it is still stuck. " if session["is_running"] else ""


def _fix_failures(session: Row) -> str:
    return (
        f"{_if_running(session)}{session['most_failed_tool']} failed most often. "
        "Read its errors, and fix the tool, its permission or the instructions for it."
    )


def _check_progress(session: Row) -> str:
    if session["is_running"]:
        return "Check that it is making progress, and stop it if not."
    return "Check that it was making progress, and cap its turns if not."
