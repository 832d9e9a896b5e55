"""Finds work that reached the default branch inside another commit: by its patch, its pull request or its lines."""

from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from collectors.git.diffs import PATCH_ID_RANGE
from metrics_agent.commits.graph import Graph, Landing, Node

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
    for node, total in _combined_patches(graph):
        for patch in (node.patch, total):
            if landing := next((each for each in arrivals.get(patch, ()) if each.at >= node.authored_at), None):
                is_alone = patch == node.patch
                shas = [node.sha] if is_alone else graph.unlanded_ancestors(node.sha)
                graph.land(shas, landing, "patch" if is_alone else "squash")
                break


def squashed_elsewhere(graph: Graph, held: Container[str]) -> dict[str, str]:
    """Return, for commits that no branch holds, the commit of another branch into which they were squashed."""
    totals = list(_combined_patches(graph))
    holders = {patch: node for node, total in totals if node.sha in held for patch in (total, node.patch) if patch}
    found: dict[str, str] = {}
    for node, total in reversed(totals):
        holder = holders.get(total)
        if holder and node.sha not in held and holder.committed_at >= node.authored_at:
            found |= dict.fromkeys(graph.unlanded_ancestors(node.sha), holder.sha)
    return {sha: holder for sha, holder in found.items() if sha not in held}


def _combined_patches(graph: Graph) -> Iterator[tuple[Node, int]]:
    """Yield each commit that has not landed, with the patch of it and all its ancestors that have not."""
    totals: dict[str, int] = {}
    for node in graph.unlanded():
        before = [totals[parent] for parent in node.parents if parent in totals and parent not in graph.landings]
        if len(before) > 1:
            before = [graph.commits[sha].patch for sha in graph.unlanded_ancestors(node.sha) - {node.sha}]
        totals[node.sha] = (node.patch + sum(before)) % PATCH_ID_RANGE
        yield node, totals[node.sha]


def land_by_pull_request(graph: Graph, pulls: list[Pull]) -> None:
    """Land what a branch held when its pull request was squashed, or when GitHub says that it was merged."""
    defaults = {branch.name for branch in graph.history.defaults}
    landings = [(graph.landings[node.sha], len(node.parents) > 1) for node in reversed(graph.on_default())]
    numbered = {landing.pr_number: landing for landing, _ in landings}
    # After a true merge, ancestry has said all: what it left out was dropped from the branch.
    merged = {landing.pr_number for landing, is_merge in landings if is_merge}
    on_branch = _commits_by_branch(graph, {pull.branch for pull in pulls} - defaults)
    for pull in pulls:
        if pull.number in merged:
            continue
        if pull.number in numbered:
            landing = numbered[pull.number]._replace(by="pull_request")
        elif pull.merged_at and pull.base_branch in defaults:
            landing = Landing(pull.merged_at, None, "github", pull.number)
        else:
            continue
        # Only the last commit and its ancestors count. Others were dropped, or were on an older branch of that name.
        earlier = [node for node in on_branch.get(pull.branch, ()) if node.committed_at <= landing.at]
        if earlier and (pull.opened_at or 0) <= landing.at:
            graph.land(graph.unlanded_ancestors(earlier[-1].sha), landing, landing.by)


def _commits_by_branch(graph: Graph, names: set[str]) -> dict[str, list[Node]]:
    """Return the commits that were made on each of these branches or are on it, oldest first."""
    holders = defaultdict(set, {sha: {name} for sha, name in graph.branches.items() if name in names})
    for branch in graph.history.branches:
        for sha in graph.unlanded_ancestors(branch.sha) if branch.name in names else ():
            holders[sha].add(branch.name)
    found = defaultdict(list)
    for node in sorted(graph.commits.values(), key=lambda node: node.committed_at):
        for name in holders.get(node.sha, ()):
            found[name].append(node)
    return found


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
