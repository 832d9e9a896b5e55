"""Finds work that reached the default branch inside another commit: by its patch, its pull request or its lines."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from collectors.git.diffs import PATCH_ID_RANGE
from metrics_agent.commits.graph import Graph, Landing

# Fewer lines than this can match by chance, and count only beside a commit that has landed.
_FEWEST_LINES = 3


class Pull(NamedTuple):
    number: int
    branch: str
    # GitHub gives the next two, and a session the last.
    base_branch: str | None
    merged_at: int | None
    opened_at: int | None


@dataclass
class Lines:
    """A commit's telling lines: all, those that no later commit off the default branch removed, and their arrivals."""

    count: int = 0
    kept: int = 0
    found_in: dict[str, int] = field(default_factory=dict)


def land_by_patch(graph: Graph) -> None:
    """Land a commit whose own patch reached the default branch later, or a branch whose combined patch did."""
    arrivals = defaultdict(list)
    for node in graph.on_default():
        if node.patch:
            arrivals[node.patch].append(graph.landings[node.sha])
    totals: dict[str, int] = {}
    for node in graph.unlanded():
        before = [totals[parent] for parent in node.parents if parent in totals and parent not in graph.landings]
        if len(before) > 1:
            before = [graph.commits[sha].patch for sha in graph.unlanded_ancestors(node.sha) - {node.sha}]
        total = totals[node.sha] = (node.patch + sum(before)) % PATCH_ID_RANGE
        for patch in (node.patch, total):
            if landing := next((each for each in arrivals.get(patch, ()) if each.at >= node.authored_at), None):
                is_alone = patch == node.patch
                shas = [node.sha] if is_alone else graph.unlanded_ancestors(node.sha)
                graph.land(shas, landing, "patch" if is_alone else "squash")
                break


def land_by_pull_request(graph: Graph, pulls: list[Pull]) -> None:
    """Land what a branch held when its pull request was squashed, or when GitHub says that it was merged."""
    defaults = {branch.name for branch in graph.history.defaults}
    numbered = {graph.landings[node.sha].pr_number: node for node in reversed(graph.on_default())}
    on_branch: dict[str | None, set[str]] = defaultdict(set)
    for node in graph.unlanded():
        on_branch[graph.branches.get(node.sha)].add(node.sha)
    for branch in graph.history.branches:
        on_branch[branch.name] |= graph.unlanded_ancestors(branch.sha)
    merged = {landing.pr_number for sha, landing in graph.landings.items() if len(graph.parents[sha]) > 1}
    for pull in pulls:
        # After a true merge, ancestry has said all: what it left out was dropped from the branch.
        if pull.branch in defaults or pull.number in merged:
            continue
        if pull.number in numbered:
            landing = graph.landings[numbered[pull.number].sha]._replace(by="pull_request")
        elif pull.merged_at and pull.base_branch in defaults:
            landing = Landing(pull.merged_at, None, "github", pull.number)
        else:
            continue
        if (pull.opened_at or 0) <= landing.at and (tip := _tip_at(graph, pull.branch, on_branch, landing.at)):
            graph.land(graph.unlanded_ancestors(tip), landing, landing.by)


def _tip_at(graph: Graph, branch: str, on_branch: dict[str | None, set[str]], at: int) -> str | None:
    """Return the branch's last commit up to a time. If that has landed, older ones of that name were dropped."""
    shas = on_branch[branch] | {sha for sha, name in graph.branches.items() if name == branch}
    earlier = [node for node in graph.commits.values() if node.sha in shas and node.committed_at <= at]
    return max(reversed(earlier), key=lambda node: node.committed_at).sha if earlier else None


def land_by_lines(graph: Graph, lines: dict[str, Lines]) -> None:
    """Land a commit half of whose telling lines one later landing brought, with the rest of its branch that fits."""
    children = defaultdict(list)
    for node in graph.unlanded():
        for parent in node.parents:
            children[parent].append(node.sha)
    for node in graph.unlanded():
        own = lines.get(node.sha, Lines())
        best = max(own.found_in, key=lambda sha: (own.found_in[sha], -graph.landings[sha].at), default=None)
        if best is None or own.found_in[best] < max(_FEWEST_LINES, own.count / 2):
            continue
        landing, pending = graph.landings[best], [node.sha]
        while pending:
            graph.land([sha := pending.pop()], landing, "lines")
            neighbours = [(each, True) for each in graph.parents[sha]] + [(each, False) for each in children[sha]]
            pending += [
                each
                for each, is_parent in neighbours
                if _fits(graph, each, lines.get(each, Lines()), landing, is_parent=is_parent)
            ]


def _fits(graph: Graph, sha: str, lines: Lines, landing: Landing, *, is_parent: bool) -> bool:
    """Return whether a squash may hold this commit too: it was made before, and its lines do not speak against it."""
    if sha not in graph.commits or sha in graph.landings or graph.commits[sha].authored_at > landing.at:
        return False
    # Lines that the branch itself replaced are not in its squash.
    return 2 * lines.found_in.get(landing.sha or "", 0) >= (lines.kept if is_parent else lines.count)
