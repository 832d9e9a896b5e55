"""Puts several repositories' rows under one table name, so that each metric's one query serves one or all.

Each repository's tables are built on a connection of its own, from its own ids and collections, and then copied
together.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from os import cpu_count

from metrics_agent.config.loading import Config
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.warehouse.connection import Connection

_MOST_THREADS = 4


def id_prefix(db: Connection, config: Config) -> str:
    """Return the prefix for a repository's task ids: `name:` if it has ever shared an id with another, else none."""
    if config.group is None:
        return ""
    row = db.stored_row(
        """SELECT coalesce(flatten(list(DISTINCT repos)), []) AS sharing FROM (
               SELECT list_sort(list(DISTINCT repo)) AS repos FROM issue_versions
               WHERE list_contains($repos, repo) AND NOT is_report GROUP BY lower(id) HAVING min(repo) <> max(repo))""",
        repos=config.group.repo_keys,
    )
    return f"{config.repo.name}:" if row and config.repo.key in row["sharing"] else ""


def pull_prefix(config: Config) -> str:
    """Return the prefix for a repository's pull request numbers, which repeat in every repository."""
    return f"{config.repo.name}#" if config.group else "#"


def unite(data: Dataset, members: Iterable[Config], table: str, columns: str) -> None:
    """Copy each repository's `table` into `scratch.all_TABLE`. `columns` may use `$repo`, `$prefix` and `$pull_prefix`."""
    for index, member in enumerate(members):
        into = (
            f"INSERT INTO scratch.all_{table} BY NAME" if index else f"CREATE OR REPLACE TABLE scratch.all_{table} AS"
        )
        data.for_repository(member).db.execute(
            f"{into} SELECT {columns} FROM {table}",
            repo=member.repo.key,
            prefix=id_prefix(data.db, member),
            pull_prefix=pull_prefix(member),
        )


def build_for_all(
    data: Dataset, members: Sequence[Config], build: Callable[[Dataset], None], kind: str, **tables: str
) -> None:
    """Build the tables for each repository, and unite them as `unite_as_views` does."""
    # Each has a connection of its own, so they can be built side by side.
    parts = [data.for_repository(member) for member in members]
    with ThreadPoolExecutor(min(cpu_count() or 1, _MOST_THREADS)) as pool:
        list(pool.map(lambda part: part.require(build), parts))
    unite_as_views(data, members, kind, **tables)


def unite_as_views(data: Dataset, members: Sequence[Config], kind: str, **tables: str) -> None:
    """Create a view of the same name over all the repositories' rows of each table.

    `tables` gives each table's columns, as for `unite`. `only` narrows the views of this `kind`.
    """
    for table, columns in tables.items():
        unite(data, members, table, columns)
        data.db.execute(
            f"""CREATE OR REPLACE TEMP VIEW {table} AS
                FROM scratch.all_{table} WHERE coalesce(list_contains(getvariable('{kind}')::VARCHAR[], repo), true)"""
        )


@contextmanager
def only(db: Connection, **kinds: Iterable[str]) -> Iterator[None]:
    """Narrow the views of the kinds `trackers` or `pulls` to the repositories with these keys, inside the block."""
    for kind, keys in kinds.items():
        db.execute(f"SET VARIABLE {kind} = $keys::VARCHAR[]", keys=list(keys))
    yield
    for kind in kinds:
        db.execute(f"RESET VARIABLE {kind}")
