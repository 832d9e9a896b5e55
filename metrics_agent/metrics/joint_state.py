"""The state of several repositories' swarms as one. Each keeps its own dependencies and its own "as of"."""

from collections.abc import Sequence
from datetime import datetime

from metrics_agent.metrics.dependencies import DependencyGraph
from metrics_agent.metrics.swarm import LiveIssue, SwarmState

_NEVER = datetime.max  # noqa: DTZ901 - stored times are naive


class JointState(SwarmState):
    def __init__(self, parts: Sequence[SwarmState]) -> None:
        freshest = max(parts, key=lambda part: (part.known_until, part.collection.collected_at))
        self.settings, self.instant = freshest.settings, freshest.instant
        self.collection, self.known_until = freshest.collection, freshest.known_until
        self._parts = {issue: part for part in parts for issue in part.issues}
        every = sorted((issue for part in parts for issue in part.issues.values()), key=_urgency)
        self.issues = {issue.id: issue for issue in every}
        self.graph = DependencyGraph.of_separate(self.issues, [part.graph for part in parts])

    def part_with(self, issue: LiveIssue) -> SwarmState:
        return self._parts[issue.id]


def joint_state(parts: Sequence[SwarmState | None]) -> SwarmState | None:
    known = [part for part in parts if part]
    return JointState(known) if known else None


def _urgency(issue: LiveIssue) -> tuple[object, ...]:
    return issue.priority is None, issue.priority, issue.created_at or _NEVER, issue.id
