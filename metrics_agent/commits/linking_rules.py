"""Divides each session's time among its family's commits: a call led to the next commit."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from operator import attrgetter

from metrics_agent.commits.linking_anchors import Anchor, end_of_turn, find_anchors
from metrics_agent.commits.linking_model import Family, Member, Span


def link(family: Family) -> Iterator[tuple[Member, list[Span]]]:
    """Yield each session with spans that cover all its calls."""
    parents = {member.session_id: member.parent_id for member in family.members}
    main_ids = {member.session_id for member in family.members if member.is_main}
    main_of = {each: next((up for up in _lineage(each, parents) if up in main_ids), None) for each in parents}
    held = _anchors_by_session(find_anchors(family), parents)
    last_edit_at = {edit.session_id: edit.asked_at for edit in family.edits}
    for member in family.members:
        own = held[member.session_id]
        # A subagent that has committed all its work has only to report it, whatever the others commit next.
        is_done = not member.is_main and bool(own) and last_edit_at.get(member.session_id, own[-1].at) <= own[-1].at
        anchors = [
            anchor._replace(evidence="plan") if _is_handed_on(member, anchor, main_of) else anchor
            for anchor in (own if is_done else _anchors_of(member, held, parents))
        ]
        yield member, _joined(_spans(anchors, family, has_open_end=is_done))


def _is_handed_on(member: Member, anchor: Anchor, main_of: dict[str, str | None]) -> bool:
    """Tell whether the commit holds only the work of another main session, with which a plan ties this one."""
    return anchor.commit is not None and main_of[member.session_id] not in (main_of[each] for each in anchor.sessions)


def _anchors_by_session(anchors: list[Anchor], parents: dict[str, str | None]) -> dict[str, list[Anchor]]:
    """Return the commits that hold the work of each session or of its subagents."""
    held = defaultdict(list)
    for anchor in anchors:
        for session_id in {up for each in anchor.sessions for up in _lineage(each, parents)}:
            held[session_id].append(anchor)
    return held


def _anchors_of(member: Member, held: dict[str, list[Anchor]], parents: dict[str, str | None]) -> list[Anchor]:
    """Return the commits that hold a session's work, and after the last of them, its parent's.

    Subagents that work side by side so keep to their own commits, and one that only reads serves its parent's next.
    """
    found: list[Anchor] = []
    for session_id in _lineage(member.session_id, parents):
        anchors = held[session_id] if member.is_main else _around(member, held[session_id])
        found += [anchor for anchor in anchors if not found or anchor.at > found[-1].at]
    return found


def _around(member: Member, anchors: list[Anchor]) -> list[Anchor]:
    """Return the commits of a subagent's lifetime, and one on each side. Its parent may have thousands more."""
    first, last = (bisect_left(anchors, at, key=attrgetter("at")) for at in (member.started_at, member.last_at))
    return anchors[max(first - 1, 0) : last + 1]


def _lineage(session_id: str, parents: dict[str, str | None]) -> Iterator[str]:
    current: str | None = session_id
    while current:
        yield current
        current = parents[current]


def _spans(anchors: list[Anchor], family: Family, *, has_open_end: bool) -> Iterator[Span]:
    start = None
    for anchor in anchors:
        end: datetime | None = anchor.at + timedelta.resolution
        if anchor is anchors[-1]:
            end = None if has_open_end else _end_of_last(anchor, family)
        repo, sha = (anchor.commit.repo, anchor.commit.sha) if anchor.commit else (None, None)
        yield Span(start, end, repo, sha, anchor.evidence)
        if (start := end) is None:
            return
    yield from _rest(start, family)


def _end_of_last(anchor: Anchor, family: Family) -> datetime | None:
    """Return the end of the last commit's calls. The rest of its turn pushes and reports it, unless it edits again."""
    following = bisect_right(family.edits, anchor.at, key=attrgetter("asked_at"))
    next_edit_at = family.edits[following].asked_at if following < len(family.edits) else None
    opened_at = [at for at in family.opened_pulls_at if at > anchor.at and not (next_edit_at and next_edit_at < at)]
    end = end_of_turn(family, max(opened_at, default=anchor.at))
    edits_again = next_edit_at is not None and (end is None or next_edit_at < end)
    return max(opened_at, default=anchor.at) + timedelta.resolution if edits_again else end


def _rest(start: datetime | None, family: Family) -> Iterator[Span]:
    """Yield the spans after the last commit: up to the last turn with an edit, and the talk that follows."""
    if family.edits and (start is None or family.edits[-1].asked_at >= start):
        end = end_of_turn(family, family.edits[-1].asked_at)
        yield Span(start, end, None, None, "uncommitted")
        if (start := end) is None:
            return
    yield Span(start, None, None, None, "no_edits")


def _joined(spans: Iterator[Span]) -> list[Span]:
    """Join neighbours with the same commit. The first one's evidence stands."""
    joined: list[Span] = []
    for span in spans:
        last = joined[-1] if joined else None
        if last and (last.repo, last.sha) == (span.repo, span.sha) and (span.sha or last.evidence == span.evidence):
            joined[-1] = last._replace(until_at=span.until_at)
        else:
            joined.append(span)
    return joined
