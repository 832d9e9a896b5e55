"""Which issues wait on which, by bd's rules. Every walk is linear and safe on cycles."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

# Counting all that waits behind one blocker walks the graph, so only the likeliest are counted.
_BLOCKER_CANDIDATES = 10


@dataclass(frozen=True)
class RootBlocker:
    id: str
    frees: int  # issues that are unblocked as soon as it closes
    holds_up: int  # issues that wait on it, directly or not


@dataclass(frozen=True, eq=False)
class _Group:
    """The unfinished children of one issue, where it has several.

    Issues that wait for them all have one edge to the group. An edge to each child would make waits times children.
    """

    ids: list[str]


_Node = str | _Group
_Each = TypeVar("_Each")


class DependencyGraph:
    """The dependencies between issues.

    `live` holds the ids that are not closed, most urgent first. Edges are (issue, target, type).
    """

    def __init__(self, live: Collection[str], edges: Iterable[tuple[str, str, str]], *, all_levels: bool) -> None:
        self.live = live
        self.parents: dict[str, list[str]] = defaultdict(list)
        self.children: dict[str, list[str]] = defaultdict(list)
        # What each blocked issue waits for: its own blockers, and its blocked parents.
        self._blockers: dict[str, list[_Node]] = {}
        self.blocked_parents: dict[str, list[str]] = {}
        waits = []
        for issue, target, kind in edges:
            if kind == "parent-child":
                self.parents[issue].append(target)
                self.children[target].append(issue)
            elif kind.startswith("waits-for"):
                waits.append((issue, target, kind))
            elif target in live:
                self._blockers.setdefault(issue, []).append(target)
        awaited = cache(self._awaited_children)
        for issue, target, kind in waits:
            if children := awaited(target, until_first_closes=kind == "waits-for-any"):
                self._blockers.setdefault(issue, []).extend(children)
        self._pass_blocks_down(all_levels)
        self.blocked = self._blockers.keys() | self.blocked_parents.keys()

    @classmethod
    def union(cls, live: Collection[str], graphs: Iterable["DependencyGraph"]) -> "DependencyGraph":
        """Combine graphs that share no id."""
        whole = cls(live, (), all_levels=False)
        for graph in graphs:
            for name in ("parents", "children", "_blockers", "blocked_parents", "blocked"):
                getattr(whole, name).update(getattr(graph, name))
        return whole

    def blockers_of(self, issue: str) -> Iterator[str]:
        """Yield the issues for which this one waits itself, and not through a parent."""
        for blocker in self._blockers.get(issue, ()):
            yield from blocker.ids if isinstance(blocker, _Group) else [blocker]

    def ancestors(self, issues: Iterable[str]) -> set[str]:
        return reachable(issues, lambda issue: self.parents.get(issue, ()))

    def descendants(self, issues: Iterable[str]) -> set[str]:
        return reachable(issues, lambda issue: self.children.get(issue, ()))

    def out_of_reach(self) -> set[str]:
        """Return the issues that wait for another, and all below them, however far the version of bd passes a block.

        A parent that waits only for its own descendants does not hold them back.
        """
        holding = [
            issue
            for issue in self._blockers
            if issue in self.children and any(issue not in self.ancestors([each]) for each in self.blockers_of(issue))
        ]
        return self._blockers.keys() | self.descendants(holding)

    def root_blockers(self, counts: Callable[[str], bool]) -> list[RootBlocker]:
        """Return the unblocked issues that hold up others, those that free the most work first.

        An issue behind two unrelated blockers is freed by neither, so the ranking starts with the work that is behind
        one alone. `counts` says which issues count as work.
        """
        dependents = self._dependents()
        sole_root, freed_at_once = self._trace_roots(dependents)
        alone = Counter(root for node, root in sole_root.items() if root and node != root and _is_work(node, counts))
        at_once = Counter(sole_root[node] for node in freed_at_once if _is_work(node, counts))
        roots = [issue for issue in self.live if issue in dependents and issue not in self.blocked]
        direct = _count_direct(roots, dependents, lambda _: True)
        roots.sort(key=lambda root: (-alone[root], -at_once[root], -direct[root]))
        found = [
            RootBlocker(root, at_once[root], _count_behind(root, dependents, counts))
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
        direct = _count_direct(issues, dependents, counts)
        likeliest = sorted(direct, key=lambda issue: -direct[issue])[: 5 * _BLOCKER_CANDIDATES]
        return direct | {issue: _count_behind(issue, dependents, counts) for issue in likeliest}

    def cycle(self) -> list[str]:
        """Return one cycle of issues that wait on each other, or an empty list. No amount of work frees them."""
        traced, _ = self._trace_roots(self._dependents())
        node: _Node | None = next((issue for issue in self.live if issue in self.blocked and issue not in traced), None)
        path: dict[_Node, int] = {}
        while node is not None and node not in path:
            path[node] = len(path)
            node = next(cause for cause in self._causes(node) if cause not in traced)
        return [] if node is None else [each for each in list(path)[path[node] :] if isinstance(each, str)]

    def _awaited_children(self, parent: str, *, until_first_closes: bool) -> Sequence[_Node]:
        children = self.children.get(parent, [])
        unfinished = [child for child in children if child in self.live]
        if until_first_closes and len(unfinished) < len(children):
            return []
        return [_Group(unfinished)] if len(set(unfinished)) > 1 else unfinished

    def _pass_blocks_down(self, all_levels: bool) -> None:
        pending = list(self._blockers)
        while pending:
            parent = pending.pop()
            for child in self.children.get(parent, ()):
                if child not in self.live:
                    continue
                if all_levels and child not in self._blockers and child not in self.blocked_parents:
                    pending.append(child)
                self.blocked_parents.setdefault(child, []).append(parent)

    def _causes(self, node: _Node) -> Sequence[_Node]:
        if isinstance(node, _Group):
            return node.ids
        return [*self._blockers.get(node, ()), *self.blocked_parents.get(node, ())]

    def _waiting(self) -> set[_Node]:
        groups = (each for blockers in self._blockers.values() for each in blockers if isinstance(each, _Group))
        return {*self.blocked, *groups}

    def _dependents(self) -> dict[_Node, list[_Node]]:
        dependents: dict[_Node, list[_Node]] = {}
        for node in self._waiting():
            for cause in self._causes(node):
                dependents.setdefault(cause, []).append(node)
        return dependents

    def _trace_roots(self, dependents: dict[_Node, list[_Node]]) -> tuple[dict[_Node, _Node | None], set[str]]:
        """Return each issue's only root blocker (None if it has several), and the issues that closing it frees at once.

        Issues in or behind a cycle are in neither.
        """
        unvisited_causes = {node: len(self._causes(node)) for node in self._waiting()}
        sole_root: dict[_Node, _Node | None] = {node: node for node in dependents if node not in unvisited_causes}
        freed_at_once: set[str] = set()
        pending = list(sole_root)
        while pending:
            for node in dependents.get(pending.pop(), ()):
                unvisited_causes[node] -= 1
                if unvisited_causes[node]:
                    continue
                roots = {sole_root[cause] for cause in self._causes(node)}
                root = sole_root[node] = roots.pop() if len(roots) == 1 else None
                if (
                    root
                    and isinstance(node, str)
                    and all(blocker == root for blocker in self._blockers.get(node, ()))
                    and freed_at_once.issuperset(self.blocked_parents.get(node, ()))
                ):
                    freed_at_once.add(node)
                pending.append(node)
        return sole_root, freed_at_once


def _is_work(node: _Node, counts: Callable[[str], bool]) -> bool:
    return isinstance(node, str) and counts(node)


def _count_direct(
    issues: Iterable[str], dependents: dict[_Node, list[_Node]], counts: Callable[[str], bool]
) -> dict[str, int]:
    """Count the issues that wait directly for each of these, or for a group that has it."""

    def waiting_for(node: _Node) -> int:
        return sum(counts(each) if isinstance(each, str) else of_group[each] for each in dependents.get(node, ()))

    of_group: dict[_Group, int] = {group: waiting_for(group) for group in dependents if isinstance(group, _Group)}
    return {issue: waiting_for(issue) for issue in issues}


def _count_behind(issue: _Node, dependents: dict[_Node, list[_Node]], counts: Callable[[str], bool]) -> int:
    """Count the other issues that wait for this one, directly or not."""
    behind = reachable([issue], lambda node: dependents.get(node, ())) - {issue}
    return sum(_is_work(node, counts) for node in behind)


def reachable(starts: Iterable[_Each], neighbours: Callable[[_Each], Iterable[_Each]]) -> set[_Each]:
    """Return everything that is one or more steps from a start."""
    seen: set[_Each] = set()
    pending = list(starts)
    while pending:
        for neighbour in neighbours(pending.pop()):
            if neighbour not in seen:
                seen.add(neighbour)
                pending.append(neighbour)
    return seen
