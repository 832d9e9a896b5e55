"""Finds the commits that are one piece of work: rebased, amended and cherry-picked copies, and fixups."""

from collections import defaultdict
from collections.abc import Container, Hashable, Iterator

from metrics_agent.commits import subjects
from metrics_agent.commits.graph import Graph, Node


def current_copies(graph: Graph, held: Container[str]) -> dict[str, str]:
    """Return, for each commit, the one that stands for its work today. `held` are those that a branch holds."""
    amended = graph.history.reflog.amended_to

    def rank(sha: str) -> tuple[bool, bool, int, bool, str]:
        return graph.is_on_default(sha), sha in held, graph.commits[sha].committed_at, sha not in amended, sha

    current: dict[str, str] = {}
    for group in _groups(graph, held):
        best = max(group, key=rank)
        current |= {sha: sha if graph.is_on_default(sha) else best for sha in group}
    return current


def _groups(graph: Graph, held: Container[str]) -> list[list[str]]:
    groups = {sha: [sha] for sha in graph.commits}
    for one, other in _pairs(graph, held):
        if groups[one] is not groups[other]:
            smaller, larger = sorted((groups[one], groups[other]), key=len)
            larger += smaller
            groups.update(dict.fromkeys(smaller, larger))
    return [group for sha, group in groups.items() if group[0] == sha]


def _pairs(graph: Graph, held: Container[str]) -> Iterator[tuple[str, str]]:
    """Yield pairs of copies. Rewriting a commit keeps its author's time, and its subject, its patch or its parents."""
    first: dict[Hashable, Node] = {}
    for node in graph.commits.values():
        made = (node.author, node.authored_at)
        yield node.sha, first.setdefault((made, node.subject), node).sha
        if node.patch:
            yield node.sha, first.setdefault((made, node.patch), node).sha
        sibling = first.setdefault((made, tuple(node.parents)), node)
        # Two agents may commit on one parent in the same second, but then neither commit is dated later.
        if sibling.committed_at < node.committed_at and sibling.sha not in held and sibling.subject != node.subject:
            yield node.sha, sibling.sha
    for old, new in graph.history.reflog.amended_to.items():
        # Where entries have expired, the one before an amend may be of another commit.
        if old in graph.commits and new in graph.commits and graph.parents[old] == graph.parents[new]:
            yield old, new


def folded_fixups(graph: Graph, current: dict[str, str]) -> dict[str, str]:
    """Return, for each `fixup!`, `squash!` or `amend!` commit that was folded in, the commit that now holds it."""
    folded = {}
    for node in graph.commits.values():
        if not graph.is_on_default(current[node.sha]) and (target := _target(graph, node)):
            copy = graph.commits[current[target.sha]]
            # A copy with the same patch was only rebased, and the fixup was dropped or is still apart.
            has_changed = (copy.patch, copy.subject) != (target.patch, target.subject) or not node.patch
            if copy.sha != target.sha and copy.committed_at >= node.authored_at and has_changed:
                folded[node.sha] = copy.sha
    return folded


def _target(graph: Graph, fixup: Node) -> Node | None:
    name, node, seen = subjects.fixup_target(fixup.subject), fixup, set()
    while name and node.parents and node.parents[0] in graph.commits and node.sha not in seen:
        seen.add(node.sha)
        node = graph.commits[node.parents[0]]
        if node.subject.startswith(name) or node.sha.startswith(name):
            return node
    return None


def land_copies(graph: Graph, current: dict[str, str], folded: dict[str, str]) -> None:
    """Land the commits of which a copy has landed, and the fixups that were folded into one that has."""
    landed = defaultdict(list)
    for sha, copy in current.items():
        if sha in graph.landings:
            landed[copy].append(graph.landings[sha])
    for node in graph.unlanded():
        if found := landed.get(current[node.sha]):
            graph.land([node.sha], min(found, key=lambda landing: landing.at), "copy")
        elif node.sha in folded and (found := landed.get(folded[node.sha])):
            graph.land([node.sha], min(found, key=lambda landing: landing.at), "fixup")
