"""The report in one or two sentences, written from its figures."""

from collections.abc import Callable

from metrics_agent.metrics.figures import Figures
from metrics_agent.periods import DAY, HOUR, WEEK
from reports.model.report import Trends
from reports.model.telemetry import Telemetry
from reports.render import words

_SUBJECTS = {"posthog": "product usage", "stripe": "revenue", "aws": "infrastructure"}


def summarise(figures: Figures, trends: Trends, telemetry: Telemetry | None) -> str:
    """Return the summary. It never names dollars, since it is also posted where spend must not be."""
    if figures.sources["beads"].state == "off":
        throughput = figures.outcomes.throughput
        if (merged := throughput.prs_merged) is not None and throughput.prs_created is not None:
            opened = words.number(throughput.prs_created)
            return f"The team merged {_at_least(figures)}{words.count(merged, 'PR')} and opened {_at_least(figures)}{opened}."
        if telemetry and telemetry.sessions is not None:
            calls = words.count(telemetry.spend_all.calls or 0, "model call")
            return f"Agents finished {words.count(telemetry.sessions, 'session')} and made {calls}."
        return _without_tasks(figures)
    sentences = (
        _done(figures, trends),
        _unknown_repositories(
            figures, "What got done in", lambda part: part.outcomes.throughput.tasks_completed is not None
        ),
        _stuck(figures),
        _unknown_repositories(figures, "The state of", lambda part: part.state is not None),
    )
    return " ".join(filter(None, sentences))


def _at_least(figures: Figures) -> str:
    """Return "at least " if GitHub's data does not cover the whole window, else nothing."""
    on_github = [part.data for part in (figures, *figures.parts.values()) if part.sources["github"].state != "off"]
    is_whole = all(data.fully_known("github", figures.period.window) for data in on_github)
    return "" if is_whole else "at least "


def _without_tasks(figures: Figures) -> str:
    total, added = figures.knowledge.total_facts, figures.knowledge.facts_added_this_week
    if subjects := [subject for name, subject in _SUBJECTS.items() if figures.sources[name].state != "off"]:
        return f"This report covers {words.listing(subjects)}."
    if not total:
        return "There is no task data to report on."
    return (
        f"There is no task data; the knowledge base holds {words.count(total, 'fact')}, {added or 'none'} of them new."
    )


def _unknown_repositories(figures: Figures, subject: str, is_known: Callable[[Figures], bool]) -> str:
    """Return a sentence that names the repositories which the sentence before it could not count."""
    unknown = [
        name for name, part in figures.parts.items() if part.sources["beads"].state != "off" and not is_known(part)
    ]
    if not unknown or not is_known(figures):
        return ""
    return f"{subject} {words.listing(unknown) if len(unknown) <= 3 else f'{len(unknown)} repositories'} is unknown."


def _done(figures: Figures, trends: Trends) -> str:
    throughput, beads = figures.outcomes.throughput, figures.sources["beads"]
    completed, before = throughput.tasks_completed, trends.previous.tasks_completed
    data_end = f"{beads.as_of.astimezone(figures.data.config.zone):%Y-%m-%d}" if beads.as_of else None
    if completed is None:
        return "What got done is unknown: " + (
            f"the task data ends on {data_end}." if data_end else "BEADS could not be read."
        )
    sentence = f"The swarm completed {words.count(completed, 'task')}" if completed else "The swarm completed no tasks"
    if throughput.tasks_bulk_closed:
        sentence += f" (bulk closes account for {throughput.tasks_bulk_closed} of {throughput.tasks_closed} closed)"
    if throughput.closed_without_date:
        return f"{sentence}, and closed up to {words.number(throughput.closed_without_date)} more without a date."
    if beads.as_of and beads.as_of < figures.period.window.end:
        return (
            f"{sentence}; some of its data ends on {data_end}."
            if figures.parts
            else f"{sentence} before its data ends on {data_end}."
        )
    if before is not None and (before or completed):
        sentence += f", {_comparison(completed, before, trends.tasks_completed_change)} {_period_before(figures)}"
    if throughput.prs_merged:
        sentence += f", and merged {_at_least(figures)}{words.count(throughput.prs_merged, 'PR')}"
    if throughput.tasks_failed:
        sentence += f"; {words.count(throughput.tasks_failed, 'task')} failed"
    return sentence + "."


def _comparison(completed: int, before: int, change: float | None) -> str:
    if completed == before:
        return "the same as"
    # A percentage of a handful says less than the count itself.
    if change is None or min(completed, before) < 5:
        return f"against {words.number(before) if before else 'none'}"
    return f"{'up' if change > 0 else 'down'} {words.percent(abs(change))} from {words.number(before)}"


def _period_before(figures: Figures) -> str:
    length = figures.period.window.length
    names = (name for name, usual in (("day", DAY), ("week", WEEK)) if abs(length - usual) <= HOUR)
    is_month = figures.period.kind == "monthly" and figures.period.window.end < figures.period.instant
    return f"the {'month' if is_month else next(names, 'period')} before"


def _stuck(figures: Figures) -> str:
    state = figures.state
    if state is None:
        return ""
    counts = (
        (len(state.waiting), "waiting for a human"),
        (len(state.blocked), "blocked"),
        (len(state.stalled), "stalled"),
    )
    found = [(count, what) for count, what in counts if count]
    is_past = state.known_until < state.instant
    if not found and state.waiting_epics:
        return f"{words.count(len(state.waiting_epics), 'epic is', 'epics are')} waiting for a human."
    if not found:
        return f"Nothing {'was' if is_past else 'is'} blocked or waiting for a human{' then' if is_past else ''}."
    (count, what), *others = found
    subject = words.count(count, *(("task was", "tasks were") if is_past else ("task is", "tasks are")))
    parts = [f"{subject} {what}", *(f"{words.number(count)} {what}" for count, what in others)]
    return f"{'By then ' if is_past else ''}{words.listing(parts)}."
