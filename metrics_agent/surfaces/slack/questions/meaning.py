"""Chooses the command that answers a question, or the nearest three."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date

from metrics_agent.surfaces.slack.questions.clues import Clues, clues_in
from metrics_agent.surfaces.slack.questions.times import number

_OUTCOMES = ("shipped", "abandoned", "in_flight", "unattributed")
_STATES = ("waiting", "blocked", "stalled", "ready")
# Topics of one group go together in one answer. A question that names two groups is two questions.
_SUBJECTS = (
    {"budget", "forecast", "backtest"},
    {"alerts"},
    {"smells"},
    {"efficiency"},
    {"savings", "runtime"},
    {"skills"},
    {"blocked", "stalled", "stuck", "waiting", "bottleneck"},
    {"shipped", "abandoned"},
    {"limits"},
)
_AGAINST_A_TIME = r"(?:vs|versus|than|against|compared? (?:to|with)) (?:the )?(?:last|previous|prior|yesterday)"
_LANDING = r"(?:ship|land|merge|deliver|release)\w*|main|master|went (?:out|live)|out the door|wrap(?:ped)? up"
_USUAL = ("report", "health", "spend")
_NEAR = {
    "spend": ("spend --by person", "spend --by project", "spend --by model"),
    "health": ("health", "alerts", "report"),
    "alerts": ("health", "report"),
    "budget": ("budget", "budget forecast", "limits"),
    "report": ("report", "report weekly", "report monthly"),
    "ledger": ("ledger", "report weekly", "spend"),
    "stats": ("stats usage", "stats smells", "stats efficiency"),
    "savings": ("savings", "spend --by model", "ledger"),
    "session": ("session", "spend --by session", "stats smells"),
    "limits": ("budget", "stats usage"),
}


@dataclass(frozen=True)
class Unsure:
    reason: str
    nearest: tuple[str, ...]


class _Unfit(Exception):
    """The view that is meant cannot do all that was asked."""


def interpret(words: list[str], today: date, *, has_logs: bool) -> str | Unsure:
    """Return the command that a question means. It holds every condition in the question, or there is none."""
    clues = clues_in(words, today, has_logs=has_logs)
    try:
        command, reason = _command(clues), clues.objection
    except _Unfit as unfit:
        command, reason = "", clues.objection or str(unfit)
    if command and not reason:
        return command
    return Unsure(reason if clues.topics or clues.nouns else "", _nearest(clues, command))


def _command(clues: Clues) -> str:
    command = next(filter(None, (rule(clues) for rule in _RULES)), "")
    if not command:
        return ""
    is_two = sum(clues.has(*group) for group in _SUBJECTS) > 1 and clues.says("and|also|plus")
    if is_two or (clues.says("and (?:what|whats)") and clues.keys and not command.startswith(("spend", "agents"))):
        raise _Unfit("Ask me one thing at a time.")
    if len(clues.periods) > 1 and command != "report weekly":
        raise _Unfit("I can look at one period at a time.")
    if clues.period and len(clues.periods) == 1 and clues.says(_AGAINST_A_TIME) and "--changed" not in command:
        raise _Unfit("I can look at one period at a time.")
    if command.startswith(("spend", "ledger")) and clues.says("cheapest|least|lowest|smallest"):
        raise _Unfit("I list the costliest first.")
    if any(period.since and period.since > clues.today for period in clues.periods):
        raise _Unfit("That day has not begun.")
    if (profile := clues.names.get("profile")) and command.startswith(_TAKE_PROFILE):
        command += f" --profile {profile}"
    if (limit := clues.names.get("limit")) and command.startswith(("spend", "ledger", "session", "stats")):
        command += f" --limit {number(limit.lower())}"
    for kind, name in clues.names.items():
        if kind != "limit" and name not in command.split():
            raise _Unfit(f"I cannot narrow that to “{name[:40]}”.")
    return " ".join(command.split())


def _nearest(clues: Clues, command: str) -> tuple[str, ...]:
    """Return three commands: what the question would mean with fewer conditions, and others like it."""
    for simpler in (replace(clues, names={}, periods=clues.periods[:1]), replace(clues, names={}, periods=[], keys=[])):
        try:
            command = command or _command(simpler)
        except _Unfit:
            command = ""
    if not command:
        alone = (_quietly(Clues(clues.today, clues.has_logs, {topic})) for topic in sorted(clues.topics))
        return tuple(dict.fromkeys([*filter(None, alone), *_USUAL]))[:3]
    near = list(_NEAR.get(command.split()[0], ()))
    if command.startswith("spend") and clues.period:
        near = [f"{each} {_spend_window(clues)}" for each in near]
    return tuple(dict.fromkeys([command, *near, *_USUAL]))[:3]


def _quietly(clues: Clues) -> str:
    try:
        return _command(clues)
    except _Unfit:
        return ""


def _window(clues: Clues) -> str:
    return clues.period.options(clues.today) if clues.period else ""


def _spend_window(clues: Clues) -> str:
    period = clues.period
    if period and period.unit == "day":
        return str(period.since)
    return f"--month {period.since:%Y-%m}" if period and period.unit == "month" else _window(clues)


def _is_now(clues: Clues, *units: str) -> bool:
    """Tell whether the question names no time, or else today or the current one of these units."""
    period = clues.period
    return not period or period.days == 1 or any(period.is_current(unit, clues.today) for unit in ("day", *units))


def _present(clues: Clues, command: str, *units: str) -> str:
    if not _is_now(clues, *units):
        raise _Unfit(f"`{command}` shows only the present.")
    return command


def _grouped(clues: Clues, command: str, *shown: str) -> str:
    """Return the command, unless the question asks for a grouping other than those that it shows."""
    for key in clues.keys:
        if key not in shown and not (key == "person" and clues.says("who|whos") and not clues.has(*_OUTCOMES)):
            raise _Unfit(f"`{command.split(' --')[0].strip()}` cannot group by {key}.")
    return command


def _is_about_money(clues: Clues) -> bool:
    return clues.has("money", "how_much")


def _help(clues: Clues) -> str:
    return "help" if clues.has("help") else ""


def _one_thing(clues: Clues) -> str:
    """Read a question about one session, task or agent."""
    if session := clues.names.get("session"):
        return f"session {session}"
    if task := clues.names.get("task"):
        if clues.has("blocked", "waiting", "stuck", "bottleneck", "budget", "future", "alerts") or clues.says(
            r"forecast\w*|project(?:ed|ion)|predict\w*|estimate\w*|expect\w*"
        ):
            raise _Unfit(f"Of one task I know its cost and its timeline: `ledger {task[:40]}`.")
        return _grouped(clues, f"ledger {task} {_window(clues)}" + " --calls" * clues.has("calls"), "session")
    agent = clues.names.get("agent")
    return f"agents {agent} {_window(clues)}" if agent else ""


def _limits(clues: Clues) -> str:
    is_meant = clues.has("limits") or (clues.has("limit") and not clues.has("money", "budget", "forecast"))
    if not is_meant or clues.has("budget"):
        return ""
    if clues.has("money"):
        raise _Unfit("I know how much of a plan is used, but not its price.")
    return _present(clues, "limits", "week")


def _budget(clues: Clues) -> str:
    if clues.has("backtest"):
        return "budget backtest"
    is_ahead = clues.has("forecast") or (clues.has("future", "run_out") and clues.has("budget", "money", "how_much"))
    if not (is_ahead or clues.has("budget", "limit", "headroom")):
        return ""
    if not is_ahead and clues.period and clues.period.unit == "month" and not _is_now(clues, "month"):
        return _monthly(clues)
    is_daily = clues.says("daily|today")
    command = _grouped(clues, _present(clues, "budget forecast" if is_ahead else "budget", "month"), "day", "month")
    return command + " --window daily" * is_daily


def _savings(clues: Clues) -> str:
    is_judged = clues.has("worked", "savings", "money", "compare") or clues.says(
        "work|working|help|helping|better|worth"
    )
    is_past = not clues.says(
        r"(?:spend|spending|costs?) change|(?:should|could|can|would|if) (?:\w+ ){0,2}(?:change|switch\w*)"
    )
    if clues.has("change") and is_judged and is_past:
        if not clues.period or not clues.period.since or clues.period.unit not in ("day", ""):
            raise _Unfit("Tell me the day of the change, as in `savings --changed 2026-01-05`.")
        return f"savings --changed {clues.period.since}"
    if clues.has("savings") and not clues.has("runtime", "smells", "abandoned") and "session" not in clues.keys:
        return _grouped(clues, f"savings {_window(clues)}", "model")
    return ""


def _analysis(clues: Clues) -> str:
    """Read a question for one of the analyses of `stats`."""
    of_sessions = "session" in clues.nouns
    meant = {
        "runtime": clues.has("runtime"),
        "skills": clues.has("skills"),
        "smells": clues.has("smells")
        or (of_sessions and (clues.has("wrong", "stuck") or clues.says("wasted?|wasting|wasteful"))),
        "efficiency": clues.has("efficiency") or (of_sessions and clues.has("best")),
        "usage": clues.has("tokens") and not clues.keys and not clues.has(*_OUTCOMES, "work"),
    }
    name = next((name for name, is_meant in meant.items() if is_meant), "")
    return name and _grouped(clues, f"stats {name} {_window(clues)}", "session", "agent")


def _alerts(clues: Clues) -> str:
    return _grouped(clues, _present(clues, "alerts")) if clues.has("alerts") else ""


def _ledger(clues: Clues) -> str:
    outcomes = [each for each in _OUTCOMES if clues.has(each)]
    # "How much did we ship?" counts work, and "how much did it cost?" money.
    is_cost = clues.has("money", "tokens") or clues.says("how much (?:of|went|is|was)")
    # What reached the main branch is in the ledger. What was only closed in the tracker is in the report.
    is_landing = clues.has("shipped") and clues.says(_LANDING) and not clues.has("report")
    is_listed = clues.has_logs and (is_landing or clues.has("in_flight")) and not clues.has("blocked", "ready")
    is_costed = is_cost and (outcomes or clues.has("work"))
    if not (clues.has("ledger", "abandoned", "unattributed") or is_listed or is_costed):
        return ""
    is_narrowed = len(outcomes) == 1 and not clues.says(
        r"(?:per|(?<!to )an?|each|average) (?:\w+ )?(?:task|pr|commit|pull)"
    )
    outcome = f"--outcome {outcomes[0]}" if is_narrowed else ""
    command = f"ledger {outcome} {_window(clues)}" + " --calls" * clues.has("calls")
    # The question is for the list itself, which is otherwise cut to fit a phone.
    is_long = is_listed and not is_cost and "limit" not in clues.names
    shown = () if outcome else ("agent", "model")
    return _grouped(clues, command + " --limit 20" * is_long, *shown)


def _tasks(clues: Clues) -> str:
    """Read a question about the tasks that are in some state now."""
    states = [state for state in _STATES if clues.has(state)]
    if clues.has("stuck") or len(states) > 1:
        states = ["stuck"]
    is_active = clues.has("in_flight", "in_progress") or (
        clues.has("active") and clues.has("work") and not clues.has("shipped")
    )
    if is_active or clues.says("we working on"):
        states = states or ["active"]
    if clues.has("bottleneck"):
        return _grouped(clues, _present(clues, "health", "week"), "agent")
    if not states and clues.has("work") and clues.says("open|outstanding|left") and not clues.has("shipped"):
        return _grouped(clues, _present(clues, "health"))
    if not states or clues.has("money"):
        return ""
    return _grouped(clues, f"{_present(clues, 'health', 'week')} --tasks {states[0]}", "agent")


def _monthly(clues: Clues) -> str:
    period = clues.period
    return f"report monthly --month {period.since:%Y-%m}" if period and period.unit == "month" else ""


def _spend(clues: Clues) -> str:
    is_report = clues.has("report") and (clues.has("monthly") or clues.says("finance"))
    # Without a word of money, "how much" may be of anything, unless a time or a grouping goes with it.
    is_amount = clues.has("how_much") and bool(clues.period or clues.keys or clues.says("we|so far"))
    is_meant = clues.has("money", "tokens") or (is_amount and not clues.has("shipped", "work"))
    is_breakdown = bool(clues.keys) and clues.says("breakdown|break|split|share|used?|using|heaviest|leaderboard")
    if not (is_meant or is_breakdown) or is_report:
        return ""
    if len(clues.keys) > 2:
        raise _Unfit("I can group by two keys at most.")
    keys = clues.keys or [noun for noun in clues.nouns if noun in ("model", "project", "branch", "session")][:2]
    if not keys and "person" in clues.nouns and not clues.says("everyone"):
        keys = ["person"]
    if clues.has("weekly") and clues.period and clues.period.unit != "week":
        raise _Unfit("`spend` cannot group by week.")
    if clues.has("weekly") and not clues.period:
        return "spend --days 7" + "".join(f" --by {key}" for key in keys)
    window, by = _spend_window(clues), " ".join(f"--by {key}" for key in keys)
    return f"spend {by} {window}" if window.startswith("--") else f"spend {window} {by}"


def _lists(clues: Clues) -> str:
    if clues.has("shipped") and "agent" not in clues.keys:
        return ""
    if "session" in clues.nouns:
        return _grouped(clues, f"session {_window(clues)}", "session")
    is_who = clues.says("who|whos|everyone") and clues.has("active")
    if is_who or (
        "agent" in clues.nouns and not clues.has("report") and not clues.says(r"what did (?:\w+ )?agents do")
    ):
        return _grouped(clues, f"agents {_window(clues)}", "agent")
    return ""


def _report(clues: Clues) -> str:
    period, today = clues.period, clues.today
    asks_how = period is not None and (
        clues.says(r"how (?:did|was|were|has|is|are)|hows|howd|what did (?:\w+ ){1,2}do|numbers")
        or clues.has("wrong", "health")
    )
    is_meant = clues.has("report", "shipped", "weekly", "monthly", "daily") or (asks_how and not _is_health(clues))
    if len(clues.periods) == 2 and clues.has("compare"):
        earlier, later = sorted(each.since or today for each in clues.periods)
        is_week_on_week = {each.unit for each in clues.periods} == {"week"} and (today - earlier).days < 14
        return "report weekly" if is_week_on_week and earlier < later else "report"
    if not is_meant:
        return ""
    full = " --full" * (clues.has("full") or clues.says("details?"))
    if _monthly(clues) and not clues.has("shipped", "weekly", "daily"):
        return _grouped(clues, _monthly(clues), "month", "project", "person", "model")
    if clues.has("monthly") and not period:
        return _grouped(clues, "report monthly", "month", "project", "person", "model")
    if (
        clues.says("(?<!of )the week(?! of| before| so far| to date)")
        and clues.has("report")
        and _is_now(clues, "week")
    ):
        return _grouped(clues, f"report weekly{full}")
    is_long = period is not None and period.unit != "day" and (period.days or 2) > 1
    # The weekly layout is the one that names what shipped.
    if is_long or clues.has("weekly") or (not period and (clues.has("shipped") or clues.says("week"))):
        return _grouped(clues, f"report weekly {_window(clues)}{full}")
    if clues.has("shipped"):
        return _grouped(clues, f"report {_window(clues)} --full", "day")
    return _grouped(clues, f"report {'' if _is_now(clues) else _window(clues)}{full}", "day")


def _is_health(clues: Clues) -> bool:
    return clues.has("health", "wrong") and _is_now(clues)


def _health(clues: Clues) -> str:
    is_small_talk = clues.says("(?:are|r) (?:you|u)") or clues.says(
        "^(?:ok|okay|alright|fine)(?: ,)?(?: thanks| thank you)?(?: ,)?$"
    )
    return _grouped(clues, "health") if _is_health(clues) and not is_small_talk else ""


_TAKE_PROFILE = (
    "spend",
    "ledger",
    "session",
    "savings",
    "agents",
    "budget",
    "stats usage",
    "stats smells",
    "stats eff",
)
# The first that gives a command wins.
_RULES: tuple[Callable[[Clues], str], ...] = (
    _help,
    _one_thing,
    _limits,
    _budget,
    _savings,
    _alerts,
    _analysis,
    _ledger,
    _tasks,
    _spend,
    _lists,
    _report,
    _health,
)
