"""Words the signs that an agent's records are no longer read whole, for the report, the views and `doctor`."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from msgspec import structs

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.format_gaps import FormatGap, format_gaps, uncounted_usage
from metrics_agent.metrics.spend.session_names import SessionName, session_names
from metrics_agent.periods import Window
from metrics_agent.sources import AGENT_LOGS, SESSION_SOURCES, SOURCES
from reports.model.report import SourceStatus
from reports.render import words

_MAX_GAPS_PER_SOURCE = 10
_RUNTIMES = {log.name: log.runtime for log in AGENT_LOGS}


def with_gaps(data: Dataset, statuses: Iterable[SourceStatus], since: datetime | None) -> list[SourceStatus]:
    """Return the statuses, each with a sentence for each gap in its records since that time, the largest first."""
    gaps = format_gaps(data.db, data.now, since) if data.statuses(SESSION_SOURCES) else []
    return _described(data, list(statuses), gaps)


def with_lower_bounds(data: Dataset, statuses: list[SourceStatus], window: Window) -> list[SourceStatus]:
    """Return the statuses, each with a sentence for each kind of usage that the window's sums leave out."""
    return _described(data, statuses, uncounted_usage(data.db, window.end - timedelta.resolution, window.start))


def _described(data: Dataset, statuses: list[SourceStatus], gaps: list[FormatGap]) -> list[SourceStatus]:
    listed = {status.name for status in statuses if status.state != "off"}
    sentences: dict[str, list[str]] = {}
    keys = [(_RUNTIMES.get(gap.source, gap.source), gap.session_id) for gap in gaps]
    names = session_names(data, keys)
    for gap, key in zip(gaps, keys, strict=True):
        # Another machine may read an agent that this one does not.
        if (name := gap.source if gap.source in listed else "fleet") in listed:
            sentences.setdefault(name, []).append(_sentence(gap, names[key]))
    return [structs.replace(each, gaps=sentences.get(each.name, [])[:_MAX_GAPS_PER_SOURCE]) for each in statuses]


def _sentence(gap: FormatGap, session: SessionName) -> str:
    title = next((source.title for source in SOURCES if source.name == gap.source), gap.source)
    agent = f"{title} {words.shorten(gap.agent_version, 30)}" if gap.agent_version else title
    amounts = [f"{words.compact(abs(gap.tokens))} tokens"] if gap.tokens else []
    size = words.listing(amounts + ([words.dollars(abs(gap.cost_usd))] if gap.cost_usd else []))
    if gap.kind == "unknown_shape":
        about = f", about {size}" if size else ""
        found = f"{words.count(gap.count, 'record has', 'records have')} usage that is not counted ({gap.shape}{about})"
        found += ", so sums of its tokens and dollars are lower bounds"
    elif gap.kind == "only_in_total":
        found = f"in {words.count(gap.count, 'session')}, {size} are counted only from its own total, in no call that can be read"
    else:
        side = "more" if (gap.tokens or gap.cost_usd or 0) > 0 else "less"
        found = f"in {words.count(gap.count, 'session')}, its own total is {size} {side} than is counted here"
    return f"{agent}: {found}. See session {session}."
