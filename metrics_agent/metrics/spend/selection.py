"""The sums of `breakdown` for a part of the spend: one person's, one model's, one budget's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.paging import Paging, Rows, page_of
from metrics_agent.metrics.spend.breakdown import grouped_by, sums_query
from metrics_agent.metrics.spend.calls import Scope
from metrics_agent.metrics.spend.session_names import session_names
from metrics_agent.periods import Window
from metrics_agent.warehouse.connection import Row, scripts_beside

sql = scripts_beside(__file__)


@dataclass(frozen=True)
class Selection:
    """Which calls are summed."""

    window: Window
    # A profile, or whatever else `scope` says. None selects everyone's.
    owner: str | None = None
    scope: Scope = "profile"
    # The value that each of these keys must have. None selects the calls for which it is unknown.
    only: Mapping[str, str | None] = field(default_factory=dict)


def sums_by(data: Dataset, selection: Selection, keys: Sequence[str], paging: Paging | None = None) -> Rows:
    """Sum the selected calls by the keys: the latest day or month first, and otherwise the costliest."""
    all_keys = list(dict.fromkeys([*keys, *selection.only]))
    query = sql("selection").format(
        keys=", ".join(grouped_by(keys)),
        sums=sums_query(data, selection.owner, all_keys, scope=selection.scope),
        wanted=" AND ".join(f"{key} IS NOT DISTINCT FROM $only_{key}::VARCHAR" for key in selection.only) or "true",
    )
    by_time = [f"{keys[0]} DESC"] if keys[0] in ("day", "month") else []
    return page_of(
        data.db,
        query,
        ", ".join([*by_time, "cost_usd DESC NULLS LAST", *grouped_by(keys)]),
        paging or Paging(),
        start=selection.window.start,
        end=selection.window.end,
        zone=data.config.zone.key,
        scope_id=selection.owner,
        **{f"only_{key}": value for key, value in selection.only.items()},
    )


def session_sums(data: Dataset, selection: Selection, keys: Sequence[str], paging: Paging) -> Rows:
    """Return a page of sums whose keys include `session`, with each session's `short_id` and `name`.

    Names are not stored, so only a filter makes it name every session.
    """
    if not paging.words:
        stored = tuple(column for column in paging.searched if column != "name")
        sort = "session" if paging.sort == "name" else paging.sort
        found = sums_by(data, selection, keys, replace(paging, searched=stored, sort=sort))
        return Rows(_named(data, found.rows), found.total)
    rows = session_sums(data, selection, keys, replace(paging, words=(), offset=0, limit=None)).rows
    texts = (" ".join(str(row[column] or "") for column in paging.searched).lower() for row in rows)
    kept = [row for row, text in zip(rows, texts, strict=True) if all(word in text for word in paging.words)]
    return Rows(kept[paging.offset :][: paging.limit], len(kept))


def _named(data: Dataset, rows: Sequence[Row]) -> list[Row]:
    keys = [(row["runtime"], row["session"]) for row in rows]
    names = session_names(data, keys)
    return [
        row | {"short_id": names[key].short_id, "name": names[key].name} for row, key in zip(rows, keys, strict=True)
    ]
