"""Judges whether a source is ok, stale or failed, and which windows it has data for."""

from datetime import datetime, timedelta

from collectors.beads.workspace import REFRESH_HINT
from collectors.common.reading import MAX_LISTED_PROBLEMS
from collectors.common.source import SnapshotSource, Source
from collectors.common.values import CLOCK_SLACK
from metrics_agent.config.loading import Config
from metrics_agent.ingest.lag import evidence_of_lag
from metrics_agent.ingest.log import SLOT_GRACE, Attempt, CollectionLog
from metrics_agent.ingest.wrong_clock import describe_behind
from metrics_agent.periods import DAY, HOUR, WEEK, Times, Window
from metrics_agent.warehouse.connection import Connection
from reports.model.report import SourceStatus
from reports.render import words

# With --no-collect, a source that nobody has read for this long is stale, however live it was.
UNCOLLECTED_LIMIT = DAY + 2 * HOUR
# Older figures are shown "as of" their date. This allows for one missed hourly collection.
FRESH_ENOUGH = 2 * HOUR
_NOT_COLLECTED = "It has not been collected since. To refresh it, run `metrics-agent collect`."
_NOT_EXPORTED = "No machine has exported a newer view of it."


def source_status(
    db: Connection, config: Config, source: Source, instant: datetime, times: Times, window: Window | None = None
) -> SourceStatus:
    """Return the source's status at `instant`. With several repositories, `window` decides whose figures count."""
    if config.members and source.of_repository:
        parts = {member.repo.name: source_status(db, member, source, instant, times) for member in config.members}
        return _joint_status(source.name, parts, window or Window(instant, instant))
    if not config.is_on(source):
        return SourceStatus(name=source.name, state="off")
    return _status(CollectionLog(db, config.repo.key, source.name), config, instant, times, source)


def covers(status: SourceStatus, window: Window) -> bool:
    """Return True if the source has data for any of the window. If not, its figures are unknown, not zero."""
    if status.state == "off" or status.collected_at is None:
        return False
    # A collection just after a scheduled time covers the window that ended then, not the one that began.
    grace = min(SLOT_GRACE, window.length / 2) if status.as_of == status.collected_at else timedelta()
    return status.as_of is None or window.start + grace <= status.as_of


def covers_all(status: SourceStatus, window: Window) -> bool:
    """Return True if the source has data for the whole window. Only then can the window be compared with another."""
    return covers(status, window) and (status.as_of is None or window.end <= status.as_of)


def _joint_status(name: str, parts: dict[str, SourceStatus], window: Window) -> SourceStatus:
    """Combine the repositories' statuses into one, with the worst state.

    It is dated by the oldest of those that cover the window, so that one dormant repository hides no other.
    """
    on = {repo: part for repo, part in parts.items() if part.state != "off"}
    if not on:
        return SourceStatus(name=name, state="off")
    state = max((part.state for part in on.values()), key=("ok", "stale", "failed").index)
    counted = [part for part in on.values() if covers(part, window)]
    with_problems = {repo: part for repo, part in on.items() if part.state != "ok" or part.problems}
    sentences = [f"{repo}: {part.detail}" for repo, part in with_problems.items()]
    as_of = (min if counted else max)((part.as_of for part in counted or on.values() if part.as_of), default=None)
    origin = words.count(len(on), "repository", "repositories")
    return SourceStatus(
        name=name,
        state=state,
        origin=origin,
        newest_at=max((part.newest_at for part in on.values() if part.newest_at), default=None),
        collected_at=max((part.collected_at for part in on.values() if part.collected_at), default=None),
        as_of=as_of,
        skipped=sum(part.skipped for part in on.values()),
        merged=sum(part.merged for part in on.values()),
        problems=[f"{repo}: {problem}" for repo, part in on.items() for problem in part.problems],
        detail=" ".join(sentences) or f"Read from {origin}.",
    )


def _is_asked_by_window(source: Source) -> bool:
    return isinstance(source, SnapshotSource) and source.window_table is not None


def _stale_after(source: Source, config: Config) -> timedelta:
    """Return how long a source may go uncollected.

    One that is asked only for reports may have to wait for a weekly one.
    """
    if config.repo.is_elsewhere and (fleet := (config.group or config).settings.sources.fleet):
        return fleet.stale_after_hours * HOUR
    if _is_asked_by_window(source):
        return WEEK + UNCOLLECTED_LIMIT
    return max(UNCOLLECTED_LIMIT, (getattr(config.settings_of(source), "every_hours", 0) + 2) * HOUR)


def _status(log: CollectionLog, config: Config, instant: datetime, times: Times, source: Source) -> SourceStatus:
    attempt = log.last_attempt()
    success = attempt if attempt and attempt.outcome == "ok" else log.last_success()
    if attempt is None:
        return SourceStatus(name=log.source, state="off")
    if attempt.outcome == "off" or success is None:
        return SourceStatus(
            name=log.source, state="off" if attempt.outcome == "off" else "failed", detail=attempt.message
        )
    status = SourceStatus(
        name=log.source,
        state="ok",
        origin=success.origin,
        newest_at=success.newest_at,
        collected_at=success.collected_at,
        skipped=success.skipped,
        merged=success.merged,
        problems=success.problems,
    )
    sentences = [f"Read from {success.origin}" + (f" ({success.message})." if success.message else ".")]
    max_file_age = config.settings.beads.stale_after_days * DAY
    # Under --now, a local source has just been collected at the real time. Another machine's has not.
    since_collection = min(instant, times.now if config.repo.is_elsewhere else times.real) - success.collected_at
    if success.collected_at > times.real + CLOCK_SLACK:
        status.state = "stale"
        sentences = [describe_behind(times.real, success.collected_at)]
    elif not success.live and success.newest_at is None:
        status.state = "stale"
        sentences = [f"{success.origin} holds no dated issue. If there should be some, {REFRESH_HINT}."]
    # A past period that the file covers to its end is not stale, however old the file is now.
    elif not success.live and success.newest_at and success.newest_at < min(instant, times.now - max_file_age):
        status.state, status.as_of = "stale", success.newest_at
        age = words.hours((times.now - success.newest_at) / HOUR)
        sentences = [f"The newest record in {success.origin} is {age} old. To refresh it, {REFRESH_HINT}."]
    elif lag := _lag(log, config, success, instant, times):
        status.state, status.as_of = "stale", success.newest_at
        sentences = [lag, f"To refresh it, update this checkout; if that is not enough, {REFRESH_HINT}."]
    elif since_collection > _stale_after(source, config):
        status.state, status.as_of = "stale", success.collected_at
        sentences = [_NOT_EXPORTED if config.repo.is_elsewhere else _NOT_COLLECTED]
    elif since_collection > FRESH_ENOUGH and not _is_asked_by_window(source):
        status.as_of = success.collected_at
    if attempt.outcome == "failed":
        status.state, status.as_of = "failed", status.as_of or success.collected_at
        sentences = [attempt.message or "The last collection failed."]
    status.detail = " ".join([*sentences, *_problem_sentences(success)])
    return status


def _lag(log: CollectionLog, config: Config, read: Attempt, instant: datetime, times: Times) -> str | None:
    """Return a sentence on how a tracker's file is behind the work, if it is. What a live `bd` says is never behind."""
    if log.source != "beads" or read.live or read.newest_at is None or read.newest_at >= instant:
        return None
    # The file may have caught up since it was read, so later work proves nothing.
    until = min(times.now, read.collected_at)
    if evidence := evidence_of_lag(log.db, config.repo, read.newest_at, until):
        return f"{read.origin} has not changed for {words.hours((until - read.newest_at) / HOUR)}, but {evidence}."
    return None


def _problem_sentences(attempt: Attempt) -> list[str]:
    """Return sentences on the skipped and the merged lines, each naming the first of them."""
    # `problems` lists the skipped lines first, up to their limit, and then the merged ones.
    repeats = attempt.problems[min(attempt.skipped, MAX_LISTED_PROBLEMS) :]
    sentences = []
    if attempt.skipped:
        sentences.append(f"Skipped {words.count(attempt.skipped, 'bad line')} (first: {attempt.problems[0]}).")
    if attempt.merged:
        sentences.append(
            f"Merged {words.count(attempt.merged, 'repeated id')}, keeping the newest (first: {repeats[0]})."
        )
    return sentences
