"""Replies as tables, and tables as CSV."""

import csv
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from itertools import chain
from typing import Any, NamedTuple, TextIO, get_args, get_type_hints

import msgspec

from metrics_agent.warehouse.connection import aware
from reports.model.parts import by_field_name

# A spreadsheet may run a cell that starts with a sign, also a full-width one, after any blank or invisible characters.
_FORMULA = re.compile(r"[\t\r\n]|[\s\x00-\x1f\u200b-\u200f\u2060\ufeff]*[-=+@\uff0b\uff0d\uff1d\uff20]")


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Iterable[Sequence[Any]]


def table_of(kind: type, records: Iterable[Any]) -> Table:
    """Return a table with a column for each field of the records' type, named as in JSON."""
    is_struct = issubclass(kind, msgspec.Struct)
    columns = [field.name for field in msgspec.structs.fields(kind)] if is_struct else list(get_type_hints(kind))
    # What a type adds to its base, such as a day to its sums, says what the row is about.
    columns.sort(key=lambda name: name not in kind.__annotations__)
    return Table(columns, [[_flat(row[name]) for name in columns] for row in map(by_field_name, records)])


def table_with(columns: Sequence[str], records: Iterable[Mapping[str, Any]]) -> Table:
    """Return a table of these columns, for records whose keys depend on the question."""
    return Table(columns, [[_flat(record[name]) for name in columns] for record in records])


def table_in(body: msgspec.Struct, name: str) -> Table | None:
    """Return the reply's list of that name as a table, or None if this reply has no such list."""
    for field in msgspec.structs.fields(body):
        if field.name == name:
            return table_of(get_args(field.type)[0], getattr(body, name))
    return None


def _flat(value: Any) -> Any:
    """Fit a value into one cell: a list of words with commas, and anything deeper as JSON."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    return msgspec.json.encode(value, enc_hook=str).decode() if isinstance(value, list | dict) else value


def write_csv(table: Table, file: TextIO, clean: Callable[[str], str] = str) -> None:
    """Write the table so that a spreadsheet takes all text as text. Unknown values are empty."""

    def cell(value: Any) -> Any:
        if isinstance(value, datetime):
            return aware(value).isoformat()
        if not isinstance(value, str):
            return value
        text = clean(value)
        return f"'{text}" if _FORMULA.match(text) else text

    writer = csv.writer(file, lineterminator="\n")
    # The writer quotes only the line ending that it uses, and a spreadsheet starts a new row at a bare CR too.
    quoting_writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for row in chain([table.columns], table.rows):
        cells = [cell(value) for value in row]
        (quoting_writer if any("\r" in str(value) for value in cells) else writer).writerow(cells)
