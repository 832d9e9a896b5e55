"""Compares a daily digest with the one before it, to tell news from what has been told."""

from datetime import timedelta

from msgspec import structs

from metrics_agent.digest.landed import landed_in
from metrics_agent.metrics.agents.toggles import LeftOut
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.periods import Window
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.warehouse.archive import Archive
from reports.model.digest import Digest, Told
from reports.model.report import Report
from reports.render.screen import shipped
from reports.render.topics import Topic, topics

# A figure has worsened when it is this many times what was last told in full, and at least this much more.
WORSE_FACTOR = 1.5
WORSE_DIFFERENCE = 3
_COUNTS = ("active_epics", "active_tasks", "blocked_tasks", "waiting_for_human", "pending_tasks")


def digest_section(data: Dataset, report: Report, hidden: LeftOut) -> Digest:
    """Return what the digest's first screen needs besides the report's figures. `compare_with_last` completes it."""
    window = Window(report.window.start, report.window.end)
    commits, landed = landed_in(data, window, hidden)
    spend_sources = [report.source(source.name) for source in SESSION_SOURCES]
    return Digest(
        commits_landed=None if report.throughput.merges is None else commits,
        landed=landed,
        is_spend_partial=bool(report.telemetry and report.telemetry.spend_all.unpriced_calls)
        or any(source.gaps or source.state in ("stale", "failed") for source in spend_sources),
        looks_for_needs=data.config.settings.needs_you.enabled,
    )


def compare_with_last(data: Dataset, report: Report) -> None:
    """Note in a daily report what has changed since the last digest that a job made."""
    if report.digest:
        compare(report, Archive(data.db, data.config.repo.key).live_before("daily", report.timestamp))


def compare(report: Report, last: Report | None) -> None:
    """Fill in the parts of the report's `digest` that depend on the digest before it."""
    assert report.digest
    digest, shown, before = report.digest, report.as_shown(), last and last.as_shown()
    told = {each.key: each for each in _told_by(before)} if before else {}
    monday = report.date - timedelta(days=report.date.weekday())
    starts_week = report.date == monday or bool(before and before.date < monday)
    digest.told = [_told(topic, told.get(topic.key), shown, starts_week) for topic in topics(shown)]
    if before is None:
        return
    # Blockers take turns at the top, and one that returns there is no news.
    resting = {f"blocker:{task.id}" for task in shown.tasks.blockers} - {each.key for each in digest.told}
    digest.told += [structs.replace(each, state="unchanged") for key, each in told.items() if key in resting]
    earlier = before.digest or Digest()
    pairs = {name: (getattr(shown.swarm, name), getattr(before.swarm, name)) for name in _COUNTS}
    if all(None not in pair for pair in pairs.values()):
        digest.count_changes = {name: now - then for name, (now, then) in pairs.items() if now != then}
        if not digest.count_changes:
            digest.counts_unchanged_since = earlier.counts_unchanged_since or before.timestamp
    if before.window.end >= report.window.start and shipped(shown).is_nothing and shipped(before).is_nothing:
        digest.nothing_shipped_since = min(earlier.nothing_shipped_since or before.window.start, report.window.start)


def _told_by(report: Report) -> list[Told]:
    """Return what a digest told. One that an earlier version stored told everything in full."""
    return report.digest.told if report.digest else [_told(topic, None, report, False) for topic in topics(report)]


def _told(topic: Topic, before: Told | None, report: Report, starts_week: bool) -> Told:
    told = Told(key=topic.key, state="new", since=report.timestamp, level=topic.level or None, size=topic.size or None)
    began = topic.subject.since if topic.kind in ("alert", "runaway") else None
    told.since = min(began or told.since, told.since)
    # An alert that ended and began again between two digests is a new one.
    if before is None or (began and topic.subject.state == "new" and began > before.since):
        return told
    told.since = before.since
    level, size = before.level or 0, before.size or 0
    has_grown = topic.size >= max(WORSE_FACTOR * size, size + WORSE_DIFFERENCE)
    # A runaway that is still spending is worse every day.
    if topic.level > level or has_grown or topic.kind == "runaway":
        told.state = "worse"
    elif starts_week and topic.lasts:
        told.state = "recalled"
    else:
        # The size last told in full is kept, so that slow growth adds up.
        told.state, told.size = "unchanged", min(topic.size, size) or None
    return told
