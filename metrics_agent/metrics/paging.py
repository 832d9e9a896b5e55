"""Filters, sorts and pages the rows of a query in the database, for lists that are too long to fetch whole."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from metrics_agent.warehouse.connection import Connection


@dataclass(frozen=True)
class Paging:
    """Which rows of a list are wanted."""

    # A row is kept if each of these lower-case words is in one of the `searched` columns.
    words: tuple[str, ...] = ()
    # These are text, and sort without regard to case.
    searched: tuple[str, ...] = ()
    # None keeps the list's own order. Unknown values come last either way.
    sort: str | None = None
    is_descending: bool = False
    offset: int = 0
    # None stands for all.
    limit: int | None = None


class Rows(NamedTuple):
    """The wanted rows, and how many pass the filter."""

    rows: Sequence[Any]
    total: int


def page_of(db: Connection, query: str, order: str, paging: Paging, /, **parameters: Any) -> Rows:
    """Return the wanted rows of a SELECT. `order` is its usual ORDER BY, which must also settle ties."""
    text = f"lower(concat_ws(' ', '', {', '.join(map(_quoted, paging.searched))}))"
    words = {f"filter_{place}": word for place, word in enumerate(paging.words)}
    kept = f"FROM ({query}) WHERE {' AND '.join(f'contains({text}, ${name})' for name in words) or 'true'}"
    if paging.sort:
        key = f"lower({_quoted(paging.sort)}::TEXT)" if paging.sort in paging.searched else _quoted(paging.sort)
        order = f"{key} {'DESC' if paging.is_descending else 'ASC'} NULLS LAST, {order}"
    limit = "" if paging.limit is None else f"LIMIT {paging.limit:d}"
    rows = db.rows(f"{kept} ORDER BY {order} {limit} OFFSET {paging.offset:d}", **parameters, **words)
    is_whole = not paging.offset and (paging.limit is None or len(rows) < paging.limit)
    return Rows(rows, len(rows) if is_whole else db.value(f"SELECT count(*) {kept}", **parameters, **words))


def _quoted(column: str) -> str:
    return '"' + column.replace('"', '""') + '"'
