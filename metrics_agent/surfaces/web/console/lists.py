"""Lists that a visitor can sort, filter, page through and download. `console/lists.html.j2` draws them.

A list named `tasks` reads `tasks.sort`, `tasks.find` and `tasks.page` from the address, and `csv=tasks` downloads it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, Literal

from metrics_agent.errors import ConfigError
from metrics_agent.metrics.paging import Paging, Rows
from metrics_agent.surfaces.web.console.addresses import Addresses
from metrics_agent.views.parameters import Parameter
from metrics_agent.views.tables import Table, table_with

PAGE_ROWS = 25
_MAX_WORDS = 10


@dataclass(frozen=True)
class Column:
    # The row's attribute or key, and the column's name in CSV and in addresses.
    key: str
    # A column without one is not drawn, but is downloaded, and searched if it is text.
    heading: str = ""
    # Text is searched and sorts from A. Numbers and times sort from the highest.
    kind: Literal["text", "number", "time"] = "text"
    # Then a phone hides it.
    is_minor: bool = False
    # Computes the value, where the row does not have it under `key`.
    value: Callable[[Any], Any] | None = None

    def of(self, row: Any) -> Any:
        if self.value:
            return self.value(row)
        return row[self.key] if isinstance(row, Mapping) else getattr(row, self.key)


@dataclass(frozen=True, eq=False)
class Listing:
    """A whole list. As a page's variable, it reaches the template as the `ShownList` that the address asks for."""

    columns: Sequence[Column]
    # All rows in their usual order or, for a long list, a function that fetches the wanted ones (see `page_of`).
    rows: Sequence[Any] | Callable[[Paging], Rows]
    page_rows: int = PAGE_ROWS
    # The first page of a long list, if it was read with the rest of the page.
    first_page: Rows | None = None

    def shown(self, name: str, url: Addresses) -> "ShownList":
        wanted = self._paging(name, url.query)
        page = Parameter(f"{name}.page", "", int, default=1, bounds=(1, 10**9)).parse(url.query.get(f"{name}.page"))
        found = self.fetch(replace(wanted, offset=(page - 1) * self.page_rows, limit=self.page_rows))
        # A longer window or an older link may have had more pages.
        if page > (last := max(1, ceil(found.total / self.page_rows))):
            page, found = last, self.fetch(replace(wanted, offset=(last - 1) * self.page_rows, limit=self.page_rows))
        return ShownList(name, self, wanted, found.rows, found.total, page, last, url)

    def table(self, name: str, query: Mapping[str, str]) -> Table:
        """Return every row that passes the address's filter, in its order."""
        rows = self.fetch(self._paging(name, query)).rows
        records = ({column.key: column.of(row) for column in self.columns} for row in rows)
        return table_with([column.key for column in self.columns], records)

    def _paging(self, name: str, query: Mapping[str, str]) -> Paging:
        sort, keys = query.get(f"{name}.sort", ""), [column.key for column in self.columns]
        if sort and sort.removeprefix("-") not in keys:
            raise ConfigError(f"{name}.sort is one of {', '.join(keys)}, or one of them after a minus, not {sort!r}.")
        words = tuple(query.get(f"{name}.find", "").lower().split())
        if len(words) > _MAX_WORDS:
            raise ConfigError(f"A filter takes at most {_MAX_WORDS} words, not {len(words)}.")
        searched = tuple(column.key for column in self.columns if column.kind == "text")
        return Paging(words, searched, sort.removeprefix("-") or None, sort.startswith("-"))

    def fetch(self, paging: Paging) -> Rows:
        """Return the wanted rows, and how many pass the filter."""
        if self.first_page and replace(paging, searched=()) == Paging(limit=self.page_rows):
            return self.first_page
        if callable(self.rows):
            return self.rows(paging)
        columns, rows = {column.key: column for column in self.columns}, self.rows
        if paging.words:
            searched = [columns[key] for key in paging.searched]
            rows = [row for row in rows if _has_words(row, searched, paging.words)]
        if paging.sort:
            rows = _sorted(rows, columns[paging.sort], paging.is_descending)
        return Rows(rows[paging.offset :][: paging.limit], len(rows))


@dataclass(frozen=True)
class ShownList:
    """One page of a list, with the addresses that change it."""

    name: str
    listing: Listing
    paging: Paging
    rows: Sequence[Any]
    # How many rows pass the filter.
    total: int
    page: int
    last_page: int
    url: Addresses

    def __bool__(self) -> bool:
        """Return whether there is anything to draw. A filter that finds nothing must stay, so that it can be changed."""
        return bool(self.total or self.paging.words)

    @property
    def columns(self) -> list[Column]:
        return [column for column in self.listing.columns if column.heading]

    @property
    def first_row(self) -> int:
        return (self.page - 1) * self.listing.page_rows + 1

    @property
    def last_row(self) -> int:
        return self.first_row + len(self.rows) - 1

    @property
    def filter(self) -> str:
        return self.url.query.get(f"{self.name}.find", "")

    @property
    def other_fields(self) -> dict[str, str]:
        """What the filter's form must send besides the filter."""
        return self.url.kept(**{f"{self.name}.find": None, f"{self.name}.page": None})

    @property
    def unfiltered(self) -> str:
        return self._address(find=None, page=None)

    @property
    def previous(self) -> str | None:
        return self._address(page=self.page - 1 if self.page > 2 else None) if self.page > 1 else None

    @property
    def next(self) -> str | None:
        return self._address(page=self.page + 1) if self.page < self.last_page else None

    @property
    def csv(self) -> str:
        return self.url.here(**{"csv": self.name, f"{self.name}.page": None})

    def order_of(self, column: Column) -> str | None:
        """Return the column's `aria-sort`, if the list is sorted by it."""
        if column.key != self.paging.sort:
            return None
        return "descending" if self.paging.is_descending else "ascending"

    def sorted_by(self, column: Column) -> str:
        """Return the address that sorts by the column, or reverses the order if it is sorted so already."""
        is_descending = not self.paging.is_descending if self.order_of(column) else column.kind != "text"
        return self._address(sort="-" * is_descending + column.key, page=None)

    def _address(self, **changes: object) -> str:
        named = {f"{self.name}.{option}": value for option, value in changes.items()}
        return f"{self.url.here(**named)}#{self.name}-list"


def _has_words(row: Any, columns: Sequence[Column], words: Sequence[str]) -> bool:
    text = " ".join(str(column.of(row) or "") for column in columns).lower()
    return all(word in text for word in words)


def _sorted(rows: Sequence[Any], column: Column, is_descending: bool) -> list[Any]:
    """Sort by the column, with unknown values last."""

    def key(row: Any) -> Any:
        return str(column.of(row)).lower() if column.kind == "text" else column.of(row)

    known = [row for row in rows if column.of(row) is not None]
    return sorted(known, key=key, reverse=is_descending) + [row for row in rows if column.of(row) is None]
