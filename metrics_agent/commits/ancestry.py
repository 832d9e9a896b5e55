"""Finds the commits that the default branch holds, when each reached it, and which were reverted there."""

from collectors.git.diffs import PATCH_ID_RANGE
from collectors.git.refs import Branch
from metrics_agent.commits import subjects
from metrics_agent.commits.graph import Graph, Landing, Node


def land_ancestors(graph: Graph) -> None:
    """Land every ancestor of the default branch, with the commit of its first-parent line that brought it."""
    for default in graph.history.defaults:
        line = _first_parents(graph, default.sha)
        times = _arrival_times(graph, default, line)
        for sha in reversed(line):
            _land_merged(graph, sha, Landing(times[sha], sha, "ancestry", None), default.name)


def _first_parents(graph: Graph, sha: str | None) -> list[str]:
    """Return the commit and its first parents, newest first, down to one that has landed."""
    line: dict[str, None] = {}
    while sha is not None and sha in graph.parents and sha not in graph.landings and sha not in line:
        line[sha] = None
        sha = next(iter(graph.parents[sha]), None)
    return list(line)


def _arrival_times(graph: Graph, default: Branch, line: list[str]) -> dict[str, int]:
    """Return when each commit of the first-parent line got there. Only the reflog knows the time of a fast-forward."""
    reflog, times, merged_at = graph.history.reflog, {}, 0
    for sha in line:
        if reflog.made_on.get(sha, default.name) == default.name:
            merged_at = 0
        merged_at = reflog.merged_at.get((default.name, sha), merged_at)
        committed_at = graph.commits[sha].committed_at if sha in graph.commits else graph.history.committed_at[sha]
        times[sha] = max(committed_at, merged_at)
    return times


def _land_merged(graph: Graph, first: str, landing: Landing, default: str) -> None:
    """Land a commit and all that it merged. Each gets the pull request and the branch of the nearest merge."""
    pending: list[tuple[str, int | None, str | None]] = [(first, None, default)]
    while pending:
        sha, number, branch = pending.pop()
        subject, merged = graph.commits[sha].subject if sha in graph.commits else "", graph.parents[sha][1:]
        # Inside a pull request, the `(#12)` of an ordinary commit is more likely an issue.
        if merged or number is None:
            number = subjects.pull_number(subject) or number
        graph.landings.setdefault(sha, landing._replace(pr_number=number))
        if branch:
            graph.branches.setdefault(sha, branch)
        for parent in merged:
            pending += [(each, number, subjects.merged_branch(subject)) for each in _first_parents(graph, parent)]


def reverts(graph: Graph) -> dict[str, int]:
    """Return when commits of the default branch were reverted there. A revert that was itself reverted is void."""
    by_subject: dict[str, Node] = {}
    by_patch: dict[int, Node] = {}
    undoing = []
    for node in graph.on_default():
        if subjects.IS_REVERT.match(node.subject):
            named = by_subject.get(subjects.reverted_subject(node.subject) or "")
            target = by_patch.get(-node.patch % PATCH_ID_RANGE) or named
            # The merge of a revert's pull request may repeat its subject.
            if target and len(node.parents) == 1:
                undoing.append((node.sha, target.sha))
        by_subject[node.subject] = node
        if node.patch:
            by_patch[node.patch] = node
    reverted: dict[str, int] = {}
    for sha, target_sha in reversed(undoing):
        if sha not in reverted:
            reverted[target_sha] = graph.landings[sha].at
    return reverted
