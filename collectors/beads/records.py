"""Turns the records of any version of bd into one row shape."""

import sys
from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

from collectors.beads import close_reasons
from collectors.beads.settings import BeadsSettings
from collectors.common import jsonl, values
from collectors.common.reading import Problems, SourceError

# Labels with this prefix mark the reports that this product files.
REPORT_LABEL_PREFIX = "metrics:"


class Edge(Struct, frozen=True, order=True, gc=False):
    """A dependency. It is stored on the issue that waits, or on the child."""

    target: str
    type: str


class Issue(Struct, gc=False):
    id: str
    title: str
    status: str
    issue_type: str
    priority: int | None
    assignee: str | None
    created_at: datetime | None
    updated_at: datetime | None
    started_at: datetime | None
    closed_at: datetime | None
    defer_until: datetime | None
    # `completed`, `dropped` or `failed`; or `superseded`, if an issue that is not closed says so.
    close_outcome: str | None
    close_prs: tuple[str, ...]
    external_ref: str | None
    await_type: str | None
    ephemeral: bool
    pinned: bool
    is_template: bool
    is_report: bool
    comment_count: int
    labels: tuple[str, ...]
    edges: tuple[Edge, ...]

    def changed_at(self) -> datetime | None:
        return max(filter(None, (self.created_at, self.updated_at, self.closed_at)), default=None)


def parse_issues(
    records: Iterable[tuple[int, jsonl.Record]], label: str, settings: BeadsSettings, problems: Problems
) -> dict[str, Issue]:
    """Return one issue for each id.

    Raises if there is content but no issue, which must not pass for an empty tracker.
    """
    issues: dict[str, Issue] = {}
    for line, record in records:
        if record.get("_type") not in (None, "issue"):
            continue
        issue = _issue(record, settings)
        if isinstance(issue, str):
            problems.skip(label, line, issue)
            continue
        earlier = issues.get(issue.id)
        if earlier and not issue.ephemeral:  # bd itself exports every wisp twice
            problems.merge(label, line, issue.id)
        # Neither side of a merge is always the newer one.
        if not earlier or _updated(issue) >= _updated(earlier):
            issues[issue.id] = issue
    if problems.skipped and not issues:
        raise SourceError(f"{label} has content but no valid issue ({problems.skipped_at[0]})")
    return issues


def _updated(issue: Issue) -> float:
    return issue.updated_at.timestamp() if issue.updated_at else 0


def _issue(record: jsonl.Record, settings: BeadsSettings) -> Issue | str:
    """Return the record's issue, or the reason why the record is invalid."""
    get = record.get
    issue_id, status = values.text(get("id")), status_word(get("status"))
    if issue_id is None or status is None:
        return "has no id" if issue_id is None else "has no status"
    reason = values.text(get("close_reason"))
    labels = _labels(get("labels"))
    comments, edges = get("comments"), _edges(get("dependencies"))
    outcome = None
    if status == "closed":
        outcome = close_reasons.outcome(reason, settings.dropped_reasons, is_replaced=_is_replaced(record, edges))
    elif status != "pinned" and _is_superseded(record):
        outcome = "superseded"
    return Issue(
        id=issue_id,
        title=values.text_with_urls(get("title")) or "",
        status=status,
        issue_type=values.word(get("issue_type")) or "task",
        priority=values.whole_number(get("priority")),
        assignee=values.text(get("assignee")),
        created_at=values.timestamp(get("created_at")),
        updated_at=values.timestamp(get("updated_at")),
        started_at=values.timestamp(get("started_at")),
        closed_at=values.timestamp(get("closed_at")),
        defer_until=values.timestamp(get("defer_until")),
        close_outcome=outcome,
        close_prs=close_reasons.pull_requests(reason),
        external_ref=values.text_with_urls(get("external_ref")),
        await_type=values.word(get("await_type")),
        ephemeral=values.flag(get("ephemeral")) or values.flag(get("wisp")),
        pinned=values.flag(get("pinned")),
        is_template=values.flag(get("is_template")),
        is_report=any(label.startswith(REPORT_LABEL_PREFIX) for label in labels),
        comment_count=len(comments) if isinstance(comments, list) else values.whole_number(get("comment_count")) or 0,
        labels=labels,
        edges=edges,
    )


def _is_replaced(record: jsonl.Record, edges: tuple[Edge, ...]) -> bool:
    """Return whether `bd duplicate` or `bd supersede` marked the issue: with an edge or, in bd 0.30, a field."""
    has_edge = any(edge.type in ("duplicates", "supersedes") for edge in edges)
    return has_edge or bool(record.get("duplicate_of") or record.get("superseded_by"))


def _is_superseded(record: jsonl.Record) -> bool:
    """Return whether an open issue says that another replaces it: in its text or, in bd 0.30, in a field."""
    texts = (values.text(record.get(name)) for name in ("title", "description", "notes"))
    return _is_replaced(record, ()) or close_reasons.says_superseded(*texts)


def status_word(value: object) -> str | None:
    status = values.word(value)
    return "in_progress" if status in ("in-progress", "in progress") else status


def _labels(value: object) -> tuple[str, ...]:
    if not value:
        return ()
    names = value if isinstance(value, list) else str(value).split(",")
    return tuple(sorted({word for name in names if (word := values.word(name))}))


def _edges(value: object) -> tuple[Edge, ...]:
    if not isinstance(value, list):
        return ()
    return tuple(sorted({edge for item in value if isinstance(item, dict) and (edge := _edge(item))}))


def _edge(record: jsonl.Record) -> Edge | None:
    target = values.text(record.get("depends_on_id"))
    kind = (values.word(record.get("type")) or "blocks").replace("_", "-")
    if kind == "waits-for" and "any-children" in str(record.get("metadata")):
        kind = "waits-for-any"
    return Edge(target, sys.intern(kind)) if target else None
