"""The smells: when each fires, what it wasted, and when it is not to be believed. Every comparison is strict."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from metrics_agent.metrics.spend import smell_wording as wording

SmellSeverity = Literal["high", "medium", "warning"]


@dataclass(frozen=True)
class Detector:
    name: str
    severity: SmellSeverity
    # SQL over a row of `session_facts`, joined with `runaways`. `{key}` is replaced by the setting of that name.
    condition: str
    # SQL for the dollars that the smell points to.
    at_stake: str
    # Called with the session's row and the detector's settings.
    describe: wording.Describer
    # Each reason to doubt a finding, with the SQL that is true if it applies.
    doubts: Mapping[str, str] = field(default_factory=dict)


def fill(sql: str, settings: Any) -> str:
    """Put the values of a detector's settings into its SQL."""
    return sql.format_map({key: f"{float(getattr(settings, key))!r}::DOUBLE" for key in settings.__struct_fields__})


_PROMPT_TOKENS = "(tokens_in + cache_read_tokens + cache_write_tokens)"
# Only a source that records tools' arguments tells an edit or a repeat from any other call.
_RECORDS_ARGUMENTS = "repeats > 0"
# Each of these is a share of the session's tool calls.
_REPEATED = "greatest(repeats - 1, 0) / greatest(tool_calls, 1)"
_FAILED = "failed_tool_calls / greatest(tool_calls, 1)"
_STALLED = f"greatest(most_calls_without_edit - {wording.USUAL_CALLS_WITHOUT_EDIT}, 0) / greatest(tool_calls, 1)"

# The most specific first, which decides between findings with the same dollars at stake.
DETECTORS = (
    Detector(
        "runaway",
        "high",
        condition="runaway_evidence IS NOT NULL",
        at_stake="runaway_usd",
        describe=wording.runaway,
    ),
    Detector(
        "repeated_call",
        "high",
        condition="repeats > {repeats}",
        at_stake=f"cost_usd * {_REPEATED}",
        describe=wording.repeated_call,
    ),
    Detector(
        "cache_churn",
        "medium",
        condition="cache_rebuilds > {rebuilds}",
        at_stake="cache_rebuild_usd",
        describe=wording.cache_churn,
    ),
    Detector(
        "tool_thrashing",
        "high",
        condition="tool_calls > {tool_calls} AND failed_tool_calls / tool_calls > {failure_share}",
        at_stake=f"cost_usd * {_FAILED}",
        describe=wording.tool_thrashing,
        doubts={
            "the source can log a success as a failure": (
                "(failed_tool_calls - doubtful_failures) / tool_calls <= {failure_share}"
            )
        },
    ),
    Detector(
        "high_error_rate",
        "warning",
        condition="status = 'error'",
        # What it had edited before the error is not lost.
        at_stake="cost_usd * coalesce(calls_since_edit / nullif(tool_calls, 0), 1)",
        describe=wording.high_error_rate,
    ),
    Detector(
        "loop_trap",
        "medium",
        condition="tool_calls > {tool_calls} AND top_tool_calls / tool_calls > {top_share}",
        at_stake=f"""cost_usd * CASE WHEN {_RECORDS_ARGUMENTS} THEN greatest({_REPEATED}, {_FAILED}, {_STALLED})
                                     ELSE greatest(top_tool_calls - {{tool_calls}}, 1) / tool_calls END""",
        describe=wording.loop_trap,
        # To read twenty files, or to do everything through the shell, is ordinary work.
        doubts={
            "most of its calls differed and succeeded": (
                f"{_RECORDS_ARGUMENTS} AND greatest({_REPEATED}, {_FAILED}) <= {wording.USUAL_WASTED_SHARE} AND {_STALLED} = 0"
            )
        },
    ),
    Detector(
        "context_rotation",
        "high",
        condition="tokens_in > {tokens_in} AND tokens_out / tokens_in < {output_ratio}",
        at_stake="CASE WHEN cost_usd IS NOT NULL THEN uncached_input_usd END",
        describe=wording.context_rotation,
        doubts={
            "the source did not record all of its output": "output_is_lower_bound",
            "most of its input was cached": f"tokens_in / {_PROMPT_TOKENS} < {wording.WELL_CACHED_BELOW}",
        },
    ),
    Detector(
        "massive_session",
        "warning",
        condition="(tokens_in + tokens_out > {tokens} OR api_calls > {api_calls})",
        at_stake=f"""greatest(CASE WHEN cost_usd IS NOT NULL THEN long_context_usd END,
                              cost_usd * CASE WHEN {_RECORDS_ARGUMENTS} THEN {_STALLED}
                              ELSE greatest(api_calls - {{api_calls}}, 0) / greatest(api_calls, 1) END)""",
        describe=wording.massive_session,
        doubts={
            "it made progress, and its context was seldom large": (
                f"{_RECORDS_ARGUMENTS} AND {_STALLED} = 0 AND long_context_tokens < 0.05 * {_PROMPT_TOKENS}"
            )
        },
    ),
)
