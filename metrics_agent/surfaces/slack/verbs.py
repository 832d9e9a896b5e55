"""What the bot can be asked: each view by its command's words, and a few by words of the bot's own."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime

from metrics_agent.agent import Agent
from metrics_agent.errors import ConfigError
from metrics_agent.surfaces.slack import answers
from metrics_agent.surfaces.slack.answers import Answer
from metrics_agent.surfaces.slack.collecting import Reads
from metrics_agent.surfaces.slack.questions import times
from metrics_agent.surfaces.slack.questions.clues import is_keyword
from metrics_agent.surfaces.slack.questions.meaning import Unsure, interpret
from metrics_agent.surfaces.slack.questions.vocabulary import PLAIN
from metrics_agent.surfaces.slack.wording import COLLEAGUE, question_words, readings
from metrics_agent.views import all_views
from metrics_agent.views.parameters import DAYS, LIMIT
from metrics_agent.views.view import View
from reports.render.renderer import Renderer
from reports.render.slack_blocks import markdown_messages

_DAYS = r"(?: (?:days )?(?P<days>\d{1,5})(?: ?(?:d|days?))?)?"
# Lists are shorter than on the command line, to fit a phone.
_PHONE_LIMIT = 10
_LEDGER_LIMIT = 5
# Anything longer is not a question, and reading it would hold up the acknowledgement.
_MOST_WORDS = 60


@dataclass(frozen=True)
class Verb:
    """One way to ask a view. `pattern` must match all the words, in any case, and its named groups are arguments."""

    usage: str
    summary: str
    pattern: str
    view: View | None
    defaults: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Command:
    """A verb with the arguments that a person gave it."""

    verb: Verb
    arguments: Mapping[str, object] = field(default_factory=dict)
    # The command that a plain question was read as.
    reading: str | None = None
    # Set if help is given because the words were not understood.
    unsure: Unsure | None = None

    @property
    def usage(self) -> str:
        return self.verb.usage

    @property
    def reads(self) -> Reads:
        """Return what the worker must have collected before the answer."""
        view = self.verb.view
        if view is None:
            return Reads.NOTHING
        if view.sources == view.needs:
            return Reads.LOGS
        return Reads.WEEK if self.verb.defaults.get("period") == "weekly" else Reads.DAY

    def answer(self, agent: Agent, renderer: Renderer) -> Answer:
        view = self.verb.view
        if self.unsure:
            text = renderer.fill("chat_unsure.md.j2", reason=self.unsure.reason, nearest=self.unsure.nearest)
            return Answer(markdown_messages(text, "I did not understand that"), is_private=True)
        if view is None:
            text = renderer.fill("chat_help.md.j2", requests=VERBS, is_unknown=False)
            return Answer(markdown_messages(text, "What you can ask"), is_private=True)
        # The shared collection asks web services for the last day and week only.
        arguments = {**self.verb.defaults, **self.arguments}
        is_full = bool(arguments.pop("full", False))
        has_own_window = view.name == "report" and arguments not in ({}, {"period": "daily"}, {"period": "weekly"})
        return answers.from_reply(view.ask(agent, arguments, collect=has_own_window), renderer, is_full=is_full)


def _verb_for(view: View) -> Verb:
    """Return the verb that a view has by default: its command's words, of which the last alone will do."""
    *parents, last = (f"{word.removesuffix('s')}s?" for word in view.command.split())
    usage, pattern = view.command, "".join(f"(?:{parent} )?" for parent in parents) + last
    if positional := next((each.name for each in view.parameters if each.is_positional), None):
        usage, pattern = f"{usage} [{positional.upper()}]", f"{pattern}(?: (?P<{positional}>.{{1,200}}))?"
    elif DAYS in view.parameters:
        usage, pattern = f"{usage} [DAYS]", pattern + _DAYS
    return Verb(usage, view.summary, pattern, view, {"limit": _PHONE_LIMIT} if LIMIT in view.parameters else {})


def _verbs() -> list[Verb]:
    views = all_views()
    report, stats, ledger = views["report"], views["stats"], views["ledger"]
    spend = views["spend"]
    short = {"limit": _LEDGER_LIMIT}
    own_words = [
        Verb(
            "metrics",
            "The digest of the last 24 hours. So is stats alone",
            "(?:daily )?(?:metrics?|report)(?: (?P<period>daily))?",
            report,
        ),
        Verb(
            "metrics weekly",
            "The report on the last 7 days",
            "(?:(?:metrics?|report) )?week(?:ly)?|weekly (?:metrics?|report)",
            report,
            {"period": "weekly"},
        ),
        Verb(
            "metrics monthly",
            "Last month's report, for finance",
            r"(?:(?:(?:metrics?|report) )?monthly|monthly (?:metrics?|report))(?: (?P<month>\d{4}-\d\d))?",
            report,
            {"period": "monthly"},
        ),
        Verb("stats DAYS", stats.summary, f"stats?{_DAYS}", stats),
        Verb(
            "spend [by KEY] [DAYS or WHEN]",
            spend.summary,
            rf"spend(?:ing)?(?:(?: last)?{_DAYS}|(?: on| in)? (?P<when>.{{1,200}}))",
            spend,
        ),
        Verb("ledger [DAYS]", "A week's spend by task and outcome", f"(?:ledger|costs?){_DAYS}", ledger, short),
        Verb(
            "cost ID",
            "What one task or epic has cost",
            r"(?:costs?|ledger)(?: of)? (?P<task_id>\S{1,200}|[^:]{1,200}:\S{1,200})",
            ledger,
            short,
        ),
    ]
    return [
        verb for view in views.values() for verb in [own for own in own_words if own.view is view] or [_verb_for(view)]
    ]


HELP = Verb("help", "This list", "help", None)
VERBS = (*_verbs(), HELP)


def understand(text: str, today: date | None = None, *, has_logs: bool = True) -> Command:
    """Return the command that the text gives, or that it means as a question on that day. Anything else gets help."""
    words = question_words(text)
    typed = None if COLLEAGUE in " ".join(words) else as_typed(text)
    if typed and not _may_be_question(typed):
        return _with_reading(typed, text)
    if not words or not any(readings(text)):
        return Command(HELP)
    meaning = interpret(
        words if len(words) <= _MOST_WORDS else [], today or datetime.now(UTC).date(), has_logs=has_logs
    )
    if isinstance(meaning, str):
        meant = as_typed(meaning)
        return replace(meant, reading=meaning) if meant else Command(HELP, unsure=Unsure("", ("help",)))
    # A command's own error names its fix, and a name may only look like words. `spend` matches any words at all.
    name = str(typed.arguments.get("name") or typed.arguments.get("session_id", "")) if typed else ""
    is_sentence = name.split(" ")[0].lower() in PLAIN or (typed and " " in name and "session_id" in typed.arguments)
    if typed and not is_sentence and not typed.arguments.keys() & {"when", "by"}:
        return typed
    return Command(HELP, unsure=meaning)


def as_typed(text: str) -> Command | None:
    """Return the command whose own words the text holds, if any."""
    for words in readings(text):
        if re.fullmatch("stats?", words, re.IGNORECASE):
            words = "metrics"
        for verb in VERBS:
            head, options = _split_options(words, verb.view)
            if found := re.fullmatch(verb.pattern, head, re.IGNORECASE):
                return Command(verb, {name: value for name, value in found.groupdict().items() if value} | options)
    return None


def _may_be_question(command: Command) -> bool:
    """Tell whether words only look like a command, as "cost yesterday" and "ledger since monday" do."""
    view, given = command.verb.view, command.arguments
    if view is None:
        return False
    try:
        view.check({each.name: each.parse(given.get(each.name)) for each in view.parameters})
    except ConfigError:
        # Any other wrong value is a mistake in a command, and gets the command's own error.
        return bool(given.keys() & {"when", "by", "month"})
    if moments := [str(given[name]).lower() for name in ("since", "until", "changed") if name in given]:
        # Only a day in words needs reading. Anything else is a date, or gets the command's own error.
        return any(word.startswith(moment) for moment in moments for word in times.WORDS)
    if "name" in given:
        # An agent may well be called "worker" or "planner".
        first, *others = str(given["name"]).lower().split()
        return first in times.WORDS or (first in PLAIN and bool(others))
    ids = [str(given[name]) for name in ("task_id", "session_id") if name in given]
    return any(" " in each or is_keyword(each) for each in ids if ":" not in each)


def _with_reading(command: Command, text: str) -> Command:
    """Say how a command was read if it passes over a word of time, as `cost today` and `metrics last week` do."""
    view = command.verb.view
    is_passed_over = re.search(r"\b(today|last)\b", text, re.IGNORECASE) and not command.arguments
    if view is None or not is_passed_over:
        return command
    return replace(command, reading=f"{view.command} {command.verb.defaults.get('period', '')}".strip())


def _split_options(text: str, view: View | None) -> tuple[str, dict[str, str]]:
    """Take the view's options, such as `since 2026-01-01 profile coder`, off the end of the text."""
    options: dict[str, str] = {}
    names = {each.name for each in view.parameters if not each.is_positional} if view else set()
    repeated = {each.name: each.choices for each in view.parameters if each.most > 1} if view else {}
    for name, choices in repeated.items():
        text, values = _take_repeated(text, name, choices)
        options |= {name: values} if values else {}
    words = text.split(" ")
    flags = {each.name for each in view.parameters if each.kind is bool} if view else set()
    flags |= {"full"} if view and view.name == "report" else set()
    while len(words) > 1:
        if words[-1].lower() in flags:
            options[words.pop().lower()] = "true"
        elif len(words) > 2 and (name := words[-2].lower().replace("-", "_")) in names:
            earlier = [options[name]] if name in repeated and name in options else []
            options[name], words = " ".join([*earlier, words[-1]]), words[:-2]
        else:
            break
    if "days" in options:
        options["days"] = options["days"].lower().rstrip("days")  # as in `days 7d`
    return " ".join(words), options


def _take_repeated(text: str, name: str, choices: Sequence[str]) -> tuple[str, str]:
    """Take `by day by model`, `by day and model` or `by day model` from anywhere. Return the rest, and the values."""
    choice = f"(?:{'|'.join(choices)})"
    # In `by model month 2026-01`, the month is another option.
    pattern = re.compile(rf" {name} {choice}(?: (?:and )?{choice}(?! (?:\d{{4}}-|last$|this$)))*(?!\S)", re.IGNORECASE)
    values = re.findall(choice, " ".join(pattern.findall(text)), re.IGNORECASE)
    return pattern.sub("", text), " ".join(values)
