"""Decides what became of each of a repository's commits, and writes `commit_outcomes`."""

from collections.abc import Iterable
from datetime import UTC, datetime

from msgspec import Struct

from collectors.git.history import History
from metrics_agent.commits import ancestry, copies, squashes
from metrics_agent.commits.graph import Graph, Landing, Node
from metrics_agent.config.repository import Repository
from metrics_agent.warehouse.connection import Connection, scripts_beside
from metrics_agent.warehouse.loading import stage

sql = scripts_beside(__file__)

# A line that more landings than this have added is boilerplate.
_MOST_LANDINGS_OF_A_LINE = 2


class _Outcome(Struct):
    sha: str
    current_sha: str
    is_decidable: bool
    landed_at: datetime | None
    landed_as: str | None
    landed_by: str | None
    pr_number: int | None
    branch: str | None
    moved_at: datetime | None
    gone_at: datetime | None
    reverted_at: datetime | None


class _Standing(Struct):
    sha: str
    is_open: bool
    authored_at: int
    landed_as: str | None
    landed_at: int | None


def refresh(db: Connection, repo: Repository, history: History) -> None:
    """Judge all the repository's stored commits again, since one new commit can decide any of them."""
    graph = Graph.of(history, map(Node._make, db.execute(sql("commit_nodes"), repo=repo.key).fetchall()))
    if not graph.commits:
        return
    earlier = db.rows(sql("earlier_outcomes"), repo=repo.key)
    graph.branches = {row["sha"]: row["branch"] for row in earlier if row["branch"]} | history.reflog.made_on
    ancestry.land_ancestors(graph)
    _name_branches(graph)
    held = _last_moves(graph, [*(branch.sha for branch in history.branches), *history.heads], {})
    current = copies.current_copies(graph, held)
    folded = copies.folded_fixups(graph, current)
    copies.land_copies(graph, current, folded)
    squashes.land_by_patch(graph)
    squashes.land_by_pull_request(graph, _pulls(db, repo))
    copies.land_copies(graph, current, folded)
    squashes.land_by_lines(graph, _arrived_lines(db, repo, graph))
    copies.land_copies(graph, current, folded)
    for row in earlier:
        _keep_verdict(graph, row["sha"], Landing(row["at"], row["landed_as"], row["landed_by"], row["pr_number"]))
    current |= {sha: copy for sha, copy in folded.items() if current[sha] not in held}
    if rows := _outcomes(graph, current, held):
        stage(db, "staged", rows)
        db.run(sql("store_outcomes"), repo=repo.key)


def _name_branches(graph: Graph) -> None:
    """Give each commit whose branch is not known the one with the oldest tip that holds it."""
    times, seen = graph.history.committed_at, set(graph.landings)
    for branch in sorted(graph.history.branches, key=lambda branch: (times.get(branch.sha, 0), branch.remote)):
        own = graph.ancestors(branch.sha, seen)
        seen |= own
        graph.branches.update(dict.fromkeys(own - graph.branches.keys(), branch.name))


def _last_moves(graph: Graph, tips: Iterable[str], seen_at: dict[str, int]) -> dict[str, int]:
    """Return, for each commit that the tips hold, the time of the newest tip that holds it."""
    times = graph.history.committed_at | {sha: node.committed_at for sha, node in graph.commits.items()}
    moves: dict[str, int] = {}
    for at, tip in sorted(((max(times[tip], seen_at.get(tip, 0)), tip) for tip in tips if tip in times), reverse=True):
        moves |= dict.fromkeys(graph.ancestors(tip, moves), at)
    return moves


def _pulls(db: Connection, repo: Repository) -> list[squashes.Pull]:
    names = [repo.github_key, *(remote.partition("/")[2] for remote in repo.former_remotes)]
    rows = db.execute(sql("pull_branches"), repo=repo.key, github_repo=repo.github_key, github_names=names)
    return [squashes.Pull(*row) for row in rows.fetchall()]


def _arrived_lines(db: Connection, repo: Repository, graph: Graph) -> dict[str, squashes.Lines]:
    rows = [_Standing(node.sha, True, node.authored_at, None, None) for node in graph.unlanded()]
    if not rows:
        return {}
    for node in graph.on_default():
        landing = graph.landings[node.sha]
        rows.append(_Standing(node.sha, False, node.authored_at, landing.sha, landing.at))
    stage(db, "standing", rows)
    lines: dict[str, squashes.Lines] = {}
    found = db.execute(sql("arrived_lines"), repo=repo.key, most_landings_of_a_line=_MOST_LANDINGS_OF_A_LINE)
    for sha, count, kept, landed_as, arrived in found.fetchall():
        own = lines.setdefault(sha, squashes.Lines(count, kept))
        if landed_as:
            own.found_in[landed_as] = arrived
    return lines


def _keep_verdict(graph: Graph, sha: str, landing: Landing) -> None:
    """Keep an earlier landing whose evidence has expired, unless the default branch was rewritten without it."""
    is_cut_off = bool(graph.history.shallow) and landing.sha not in graph.history.parents
    if landing.by and sha in graph.commits and (graph.is_on_default(landing.sha or "") or is_cut_off):
        graph.landings.setdefault(sha, landing)


def _outcomes(graph: Graph, current: dict[str, str], held: dict[str, int]) -> list[_Outcome]:
    reverted = ancestry.reverts(graph)
    held = held | {sha: held[holder] for sha, holder in squashes.squashed_elsewhere(graph, held).items()}
    # Git does not record when a branch was deleted. Its last commit or checkout is the nearest that is known.
    gone = _last_moves(graph, [sha for sha in graph.commits if sha not in held], graph.history.reflog.seen_at)
    # Up to the last landing whose diff the clone lacks, a commit may have been squashed unseen.
    blind_until = max(
        (graph.landings[node.sha].at for node in graph.on_default() if node.has_diff is False), default=-1
    )
    rows = []
    for sha, node in graph.commits.items():
        landing, copy = graph.landings.get(sha), current[sha]
        if node.has_diff is None and not landing:
            continue  # the machine that has the commit knows more of it
        can_tell = bool(graph.history.defaults and node.has_diff) and node.authored_at > blind_until
        rows.append(
            _Outcome(
                sha=sha,
                current_sha=copy,
                is_decidable=bool(landing) or can_tell,
                landed_at=_time(landing.at if landing else None),
                landed_as=landing.sha if landing else None,
                landed_by=landing.by if landing else None,
                pr_number=landing.pr_number if landing else None,
                branch=graph.branches.get(sha) or graph.branches.get(copy),
                moved_at=_time(held.get(copy) or gone.get(copy)),
                gone_at=None if copy in held else _time(gone[copy]),
                reverted_at=_time(reverted.get(copy) or reverted.get(landing.sha or "")) if landing else None,
            )
        )
    return rows


def _time(seconds: int | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
