"""Which issues wait on which, by bd's rules. Every walk is linear and safe on cycles."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

# Counting all that waits behind one blocker walks the graph, so only the likeliest are counted.
_BLOCKER_CANDIDATES = 10


@dataclass(frozen=True)
class RootBlocker:
    id: str
    frees: int  # issues that are unblocked as soon as it closes
    holds_up: int  # issues that wait on it, directly or not


class DependencyGraph:
    """The dependencies between issues.

    `live` holds the ids that are not closed, most urgent first. Edges are (issue, target, type).
    """

    def __init__(self, live: Collection[str], edges: Iterable[tuple[str, str, str]], *, all_levels: bool) -> None:
        self.live = live
        self.parents: dict[str, list[str]] = defaultdict(list)
        self.children: dict[str, list[str]] = defaultdict(list)
        # What each blocked issue waits for: its own blockers, and its blocked parents.
        self.blockers: dict[str, list[str]] = {}
        self.blocked_parents: dict[str, list[str]] = {}
        waits = []
        for issue, target, kind in edges:
            if kind == "parent-child":
                self.parents[issue].append(target)
                self.children[target].append(issue)
            elif kind.startswith("waits-for"):
                waits.append((issue, target, kind))
            elif target in live:
                self.blockers.setdefault(issue, []).append(target)
        for issue, target, kind in waits:
            self._wait_for_children(issue, target, until_first_closes=kind == "waits-for-any")
        self._pass_blocks_down(all_levels)
        self.blocked = self.blockers.keys() | self.blocked_parents.keys()

    @classmethod
    def union(cls, live: Collection[str], graphs: Iterable["DependencyGraph"]) -> "DependencyGraph":
        """Combine graphs that share no id."""
        whole = cls(live, (), all_levels=False)
        for graph in graphs:
            for name in ("parents", "children", "blockers", "blocked_parents", "blocked"):
                getattr(whole, name).update(getattr(graph, name))
        return whole

    def ancestors(self, issues: Iterable[str]) -> set[str]:
        return _reachable(issues, lambda issue: self.parents.get(issue, ()))

    def descendants(self, issues: Iterable[str]) -> set[str]:
        return _reachable(issues, lambda issue: self.children.get(issue, ()))

    def out_of_reach(self) -> set[str]:
        """Return the issues that wait for another, and all below them, however far the version of bd passes a block.

        A parent that waits only for its own descendants does not hold them back.
        """
        holding = [
            issue
            for issue, blockers in self.blockers.items()
            if issue in self.children and any(issue not in self.ancestors([blocker]) for blocker in blockers)
        ]
        return self.blockers.keys() | self.descendants(holding)

    def root_blockers(self, counts: Callable[[str], bool]) -> list[RootBlocker]:
        """Return the unblocked issues that hold up others, those that free the most work first.

        An issue behind two unrelated blockers is freed by neither, so the ranking starts with the work that is behind
        one alone. `counts` says which issues count as work.
        """
        dependents = self._dependents()
        sole_root, freed_at_once = self._trace_roots(dependents)
        alone = Counter(root for issue, root in sole_root.items() if root and issue != root and counts(issue))
        at_once = Counter(sole_root[issue] for issue in freed_at_once if counts(issue))
        roots = [issue for issue in self.live if issue in dependents and issue not in self.blocked]
        roots.sort(key=lambda root: (-alone[root], -at_once[root], -len(dependents[root])))
        found = [
            RootBlocker(
                root, at_once[root], sum(map(counts, _reachable([root], lambda issue: dependents.get(issue, ()))))
            )
            for root in roots[:_BLOCKER_CANDIDATES]
        ]
        found.sort(key=lambda root: (-alone[root.id], -root.frees, -root.holds_up))
        return [root for root in found if root.holds_up]

    def held_up_by(self, issues: Iterable[str], counts: Callable[[str], bool]) -> dict[str, int]:
        """Count the issues that wait behind each of these.

        To stay fast, only those with the most direct dependents are followed to the end. The others get their direct
        count.
        """
        dependents = self._dependents()
        direct = {issue: sum(map(counts, dependents.get(issue, ()))) for issue in issues}
        likeliest = sorted(direct, key=lambda issue: -direct[issue])[: 5 * _BLOCKER_CANDIDATES]
        return direct | {
            issue: sum(map(counts, _reachable([issue], lambda each: dependents.get(each, ())) - {issue}))
            for issue in likeliest
        }

    def cycle(self) -> list[str]:
        """Return one cycle of issues that wait on each other, or an empty list. No amount of work frees them."""
        traced, _ = self._trace_roots(self._dependents())
        issue = next((issue for issue in self.live if issue in self.blocked and issue not in traced), None)
        path: dict[str, int] = {}
        while issue is not None and issue not in path:
            path[issue] = len(path)
            issue = next(cause for cause in self._causes(issue) if cause not in traced)
        return [] if issue is None else list(path)[path[issue] :]

    def _wait_for_children(self, issue: str, target: str, *, until_first_closes: bool) -> None:
        children = self.children.get(target, [])
        unfinished = [child for child in children if child in self.live]
        if unfinished and not (until_first_closes and len(unfinished) < len(children)):
            self.blockers.setdefault(issue, []).extend(unfinished)

    def _pass_blocks_down(self, all_levels: bool) -> None:
        pending = list(self.blockers)
        while pending:
            parent = pending.pop()
            for child in self.children.get(parent, ()):
                if child not in self.live:
                    continue
                if all_levels and child not in self.blockers and child not in self.blocked_parents:
                    pending.append(child)
                self.blocked_parents.setdefault(child, []).append(parent)

    def _causes(self, issue: str) -> list[str]:
        return self.blockers.get(issue, []) + self.blocked_parents.get(issue, [])

    def _dependents(self) -> dict[str, list[str]]:
        dependents: dict[str, list[str]] = {}
        for issue in self.blocked:
            for cause in self._causes(issue):
                dependents.setdefault(cause, []).append(issue)
        return dependents

    def _trace_roots(self, dependents: dict[str, list[str]]) -> tuple[dict[str, str | None], set[str]]:
        """Return each issue's only root blocker (None if it has several), and the issues that closing it frees at once.

        Issues in or behind a cycle are in neither.
        """
        sole_root: dict[str, str | None] = {issue: issue for issue in dependents if issue not in self.blocked}
        unvisited_causes = {issue: len(self._causes(issue)) for issue in self.blocked}
        freed_at_once: set[str] = set()
        pending = list(sole_root)
        while pending:
            for issue in dependents.get(pending.pop(), ()):
                unvisited_causes[issue] -= 1
                if unvisited_causes[issue]:
                    continue
                roots = {sole_root[cause] for cause in self._causes(issue)}
                root = sole_root[issue] = roots.pop() if len(roots) == 1 else None
                if (
                    root
                    and all(blocker == root for blocker in self.blockers.get(issue, ()))
                    and freed_at_once.issuperset(self.blocked_parents.get(issue, ()))
                ):
                    freed_at_once.add(issue)
                pending.append(issue)
        return sole_root, freed_at_once


def _reachable(starts: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    """Return everything that is one or more steps from a start."""
    seen: set[str] = set()
    pending = list(starts)
    while pending:
        for neighbour in neighbours(pending.pop()):
            if neighbour not in seen:
                seen.add(neighbour)
                pending.append(neighbour)
    return seen
