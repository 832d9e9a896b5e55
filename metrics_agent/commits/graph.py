"""A repository's stored commits as a graph, and what is known of each one's landing. Times are in seconds."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from collectors.git.history import History


class Node(NamedTuple):
    sha: str
    parents: list[str]
    author: str | None
    authored_at: int
    committed_at: int
    subject: str
    # As a number, and 0 for a commit that changes nothing or whose diff is unknown.
    patch: int
    # None if only another machine has read the commit.
    has_diff: bool | None


class Landing(NamedTuple):
    at: int
    # The commit on the default branch's first-parent line that brought the work. None if only GitHub knows of it.
    sha: str | None
    by: str
    pr_number: int | None


@dataclass
class Graph:
    history: History
    # Parents come before their children.
    commits: dict[str, Node]
    # It also covers commits that are too old to be stored.
    parents: dict[str, list[str]]
    landings: dict[str, Landing] = field(default_factory=dict)
    branches: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, history: History, nodes: Iterable[Node]) -> "Graph":
        commits = {node.sha: node for node in nodes}
        # A shallow clone may have cut off parents that were stored earlier.
        parents = {sha: node.parents for sha, node in commits.items()} | {
            sha: found for sha, found in history.parents.items() if found or sha not in commits
        }
        return cls(history, {sha: commits[sha] for sha in _parents_first(commits)}, parents)

    def is_on_default(self, sha: str) -> bool:
        return sha in self.landings and self.landings[sha].by == "ancestry"

    def on_default(self) -> list[Node]:
        return [node for node in self.commits.values() if self.is_on_default(node.sha)]

    def unlanded(self) -> Iterator[Node]:
        """Yield the commits that have not landed, parents first. One that lands meanwhile is skipped."""
        return (node for node in self.commits.values() if node.sha not in self.landings)

    def ancestors(self, tip: str, stop_at: Container[str]) -> set[str]:
        """Return the commit and its ancestors, leaving out those in `stop_at` and all behind them."""
        found, pending = set(), [tip]
        while pending:
            if (sha := pending.pop()) not in found and sha in self.parents and sha not in stop_at:
                found.add(sha)
                pending += self.parents[sha]
        return found

    def unlanded_ancestors(self, tip: str) -> set[str]:
        return {sha for sha in self.ancestors(tip, self.landings) if sha in self.commits}

    def land(self, shas: Iterable[str], landing: Landing, by: str) -> None:
        self.landings.update(dict.fromkeys(shas, landing._replace(by=by)))


def _parents_first(commits: dict[str, Node]) -> Iterator[str]:
    seen: set[str] = set()
    pending = [(sha, False) for sha in sorted(commits, key=lambda sha: (commits[sha].committed_at, sha), reverse=True)]
    while pending:
        sha, is_ready = pending.pop()
        if is_ready:
            yield sha
        elif sha in commits and sha not in seen:
            seen.add(sha)
            pending += [(sha, True), *((parent, False) for parent in commits[sha].parents)]
