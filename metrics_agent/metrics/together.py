"""Several repositories' rows under one name, so that each metric's one query serves for one of them and for all.

Each repository's tables are made in a session of its own, from its own ids and collections, and then copied together.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from metrics_agent.config.loading import Config
from metrics_agent.warehouse.session import Session


def own_session(session: Session, config: Config) -> Session:
    return session.kept_beside(config.repo.key) if config.group else session


def id_prefix(session: Session, config: Config) -> str:
    """What stands before a repository's task ids: `name:` if another of the report has ever had one of them."""
    if config.group is None:
        return ""
    row = session.stored_row(
        """SELECT coalesce(flatten(list(DISTINCT repos)), []) AS sharing FROM (
               SELECT list_sort(list(DISTINCT repo)) AS repos FROM issue_versions
               WHERE list_contains($repos, repo) AND NOT is_report GROUP BY lower(id) HAVING min(repo) <> max(repo))""",
        repos=config.group.repo_keys,
    )
    return f"{config.repo.name}:" if row and config.repo.key in row["sharing"] else ""


def pull_prefix(config: Config) -> str:
    """Pull requests' numbers repeat in every repository."""
    return f"{config.repo.name}#" if config.group else "#"


def unite(session: Session, members: Iterable[Config], table: str, columns: str) -> None:
    """Creates `scratch.all_TABLE`. `columns` may use `$repo`, `$prefix` and `$pull_prefix`."""
    for index, member in enumerate(members):
        into = (
            f"INSERT INTO scratch.all_{table} BY NAME" if index else f"CREATE OR REPLACE TABLE scratch.all_{table} AS"
        )
        own_session(session, member).execute(
            f"{into} SELECT {columns} FROM {table}",
            repo=member.repo.key,
            prefix=id_prefix(session, member),
            pull_prefix=pull_prefix(member),
        )


def unite_as_views(
    session: Session, members: Iterable[Config], prepare: Callable[[Session, Config], None], kind: str, **tables: str
) -> None:
    """Each table becomes a view of all their rows, which `only` narrows for this `kind`."""
    members = list(members)
    for member in members:
        prepare(own_session(session, member), member)
    for table, columns in tables.items():
        unite(session, members, table, columns)
        session.execute(
            f"""CREATE OR REPLACE TEMP VIEW {table} AS
                FROM scratch.all_{table} WHERE coalesce(list_contains(getvariable('{kind}')::VARCHAR[], repo), true)"""
        )


@contextmanager
def only(session: Session, **kinds: Iterable[str]) -> Iterator[None]:
    """Narrows the views of `trackers` or `pulls` to these repositories' keys."""
    for kind, keys in kinds.items():
        session.execute(f"SET VARIABLE {kind} = $keys::VARCHAR[]", keys=list(keys))
    yield
    for kind in kinds:
        session.execute(f"RESET VARIABLE {kind}")
