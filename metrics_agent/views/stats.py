"""The analyses of agents' sessions, of the skill log and of the runtime's store."""

from dataclasses import replace
from functools import partial

from msgspec import Struct

from metrics_agent.agent import Agent
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.budgets import Budgets, Forecast
from metrics_agent.metrics.spend.efficiency import Efficiency, efficiency
from metrics_agent.metrics.spend.runtime import runtime_record
from metrics_agent.metrics.spend.skills import Skills, skills
from metrics_agent.metrics.spend.smells import Smells, smells
from metrics_agent.metrics.spend.usage import Usage, usage
from metrics_agent.periods import DAY, Window
from metrics_agent.sources import RUNTIME, SESSION_SOURCES, SKILL_LOG
from metrics_agent.views.parameters import LIMIT, PROFILE, WINDOW
from metrics_agent.views.replies import Reply
from metrics_agent.views.view import View
from reports.model.runtime import RuntimeRecord

_SHORT_LIMIT = replace(LIMIT, default=5, help=f"{LIMIT.help} [default: {LIMIT.default}, or 5 in the summary]")


class Summary(Struct):
    efficiency: Efficiency
    smells: Smells
    forecast: Forecast


def _summary(data: Dataset, window: Window, profile: str | None, limit: int) -> Reply:
    budgets = Budgets(data)
    with data.meanwhile(smells, window, profile, limit, None) as searching:
        forecast = budgets.forecast("global" if profile is None else "profile", profile)
        scores, totals = efficiency(data, window, profile, limit), usage(data, window, profile).totals
        found = Summary(scores, searching.result(), forecast)
    return Reply(
        found,
        spend_window=Window(min(window.start, budgets.spend_window.start), max(window.end, budgets.now)),
        totals=totals,
        failed_detectors=found.smells.failed_detectors,
    )


def _efficiency(data: Dataset, window: Window, profile: str | None, limit: int) -> Reply:
    return Reply(efficiency(data, window, profile, limit), totals=usage(data, window, profile).totals)


def _smells(data: Dataset, window: Window, profile: str | None, limit: int) -> Reply:
    found = smells(data, window, profile, limit)
    return Reply(found, totals=usage(data, window, profile).totals, failed_detectors=found.failed_detectors)


def profiles(agent: Agent, *, collect: bool = True) -> list[str]:
    """Return the names of the profiles that sessions have run under."""
    with agent.dataset(collect=SESSION_SOURCES if collect else ()) as data:
        query = "SELECT list_sort(list(DISTINCT profile)) FROM session_facts WHERE profile IS NOT NULL"
        return list(data.db.value(query) or ())


_of_sessions = partial(
    View, parameters=(*WINDOW, PROFILE, LIMIT), default_window=DAY, sources=SESSION_SOURCES, needs=SESSION_SOURCES
)
STATS = _of_sessions(
    name="stats",
    command="stats",
    title="Agent telemetry",
    summary="Efficiency, smells and the forecast, in short",
    description="Sum up efficiency, smells and the month's forecast, for the last day unless told otherwise.",
    parameters=(*WINDOW, PROFILE, _SHORT_LIMIT),
    answer=_summary,
    reply_types=(Summary,),
    template="stats_summary.md.j2",
    examples={"The week in short": "stats --days 7"},
)
EFFICIENCY = _of_sessions(
    name="efficiency",
    command="stats efficiency",
    title="Agent efficiency",
    summary="The best and worst sessions by score",
    description="Score the last day's finished sessions from 0 to 100, and list the best and the worst.",
    answer=_efficiency,
    reply_types=(Efficiency,),
    template="stats_efficiency.md.j2",
    table="sessions",
    examples={"Each session's score, best first": "stats efficiency --limit 0"},
)
SMELLS = _of_sessions(
    name="smells",
    command="stats smells",
    title="Agent smells",
    summary="Sessions that went wrong, and what to do",
    description="List the last day's sessions that looped, thrashed or lost their cache, by the dollars at stake, with advice.",
    answer=_smells,
    reply_types=(Smells,),
    template="stats_smells.md.j2",
    table="findings",
    examples={
        "Sessions that looped, thrashed or grew too large": "stats smells --days 7 --profile coder",
        "Every finding, doubtful ones too": "stats smells --limit 0",
    },
)
# This and RUNTIME_USE have no list to cut, but scripts pass --limit to every analysis.
USAGE = _of_sessions(
    name="usage",
    command="stats usage",
    title="Agent usage",
    summary="Tokens and dollars",
    description="Show the last day's tokens and dollars, by day and by model.",
    answer=lambda data, window, profile, limit: Reply(usage(data, window, profile)),
    reply_types=(Usage,),
    template="stats_usage.md.j2",
    table="days",
    examples={"Tokens and dollars by day and model": "stats usage --since 2026-01-01"},
)
SKILLS = View(
    name="skills",
    command="stats skills",
    title="Skill injection",
    summary="How often skills were injected",
    description="Show how often skills were injected in the last day, and what another threshold would do.",
    parameters=(*WINDOW, LIMIT),
    default_window=DAY,
    answer=lambda data, window, limit: Reply(skills(data, window, limit)),
    sources=(SKILL_LOG,),
    needs=(SKILL_LOG,),
    reply_types=(Skills,),
    template="stats_skills.md.j2",
    table="top_skills",
    examples={"How often skills were injected, and a better threshold": "stats skills --days 30"},
)
RUNTIME_USE = View(
    name="runtime",
    command="stats runtime",
    title="Runtime",
    summary="What the runtime middleware saved",
    description="Show what the runtime middleware trimmed and saved in the last day.",
    parameters=(*WINDOW, LIMIT),
    default_window=DAY,
    answer=lambda data, window, limit: Reply(runtime_record(data, window)),
    sources=(RUNTIME,),
    needs=(RUNTIME,),
    reply_types=(RuntimeRecord,),
    template="stats_runtime.md.j2",
    examples={"What the runtime middleware saved": "stats runtime"},
)
VIEWS = (STATS, EFFICIENCY, SMELLS, USAGE, SKILLS, RUNTIME_USE)
