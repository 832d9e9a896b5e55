"""Short ids of sessions: the one to show for a session, and the sessions that a typed one may mean.

Some agents write a subagent's id as `SESSION/AGENT`. Each of the two parts is then shortened on its own.
"""

from collections import defaultdict
from collections.abc import Collection
from os.path import commonprefix

from metrics_agent.warehouse.connection import Connection, scripts_beside

sql = scripts_beside(__file__)

# A runtime, and its own id of the session.
SessionKey = tuple[str, str]
SHORTEST = 8


def is_among(sessions: str) -> str:
    """Return a condition for the rows of the sessions whose `runtime` and `session_id` a query selects.

    DuckDB can skip rows while reading them only by a key of one column, so the id is also tested alone.
    """
    return f"session_id IN (SELECT session_id FROM ({sessions})) AND (runtime, session_id) IN ({sessions})"


def short_ids(db: Connection, keys: Collection[SessionKey]) -> dict[SessionKey, str]:
    """Return the first 8 characters of each session's id, or as many more as tell it from every other stored session."""
    found = {key: key[1] for key in keys}
    runtimes = defaultdict(set)
    ids = sorted({session_id for _, session_id in keys})
    shared = min([SHORTEST, *(len(each.partition("/")[0]) for each in ids)])
    rows = db.rows(sql("id_neighbours"), ids=ids, shared=shared)
    for row in rows:
        runtimes[row["session_id"]].add(row["runtime"])
    for row in rows:
        if (key := (row["runtime"], row["session_id"])) not in found:
            continue
        head, slash, tail = row["session_id"].partition("/")
        short = _shorten(head, row["other_heads"]) + slash + _shorten(tail, row["other_tails"])
        found[key] = f"{row['runtime']}:{short}" if len(runtimes[row["session_id"]]) > 1 else short
    return found


def _shorten(text: str, neighbours: list[str | None]) -> str:
    shared = max((len(commonprefix([text, other])) for other in neighbours if other), default=0)  # noqa: RUF071
    return text[: max(SHORTEST, shared + 1)]


def sessions_matching(db: Connection, typed: str) -> list[SessionKey]:
    """Return the sessions that a whole or shortened id may mean, newest first. `RUNTIME:` may come before it."""
    typed = typed.strip()
    runtime, _, rest = typed.partition(":")
    for only, text in ((None, typed), (runtime, rest), (None, typed.lower())):
        head, slash, tail = text.partition("/")
        if text and (rows := db.rows(sql("id_matches"), runtime=only, head=head, tail=tail if slash else None)):
            return [(row["runtime"], row["session_id"]) for row in rows]
    return []
