"""The registry of sources. A new source needs its collector, its tables and one entry here."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from collectors import knowledge, worktrees
from collectors.base import Reading
from collectors.beads import collector as beads
from collectors.beads.workspace import Workspace
from metrics_agent.config.loading import Config
from metrics_agent.errors import ConfigError

Cursor = Mapping[str, Any]


@dataclass(frozen=True)
class Source:
    name: str
    read: Callable[[Config, Cursor], Reading]


def beads_workspace(config: Config) -> Workspace:
    return Workspace(config.repo.beads_dir, config.settings.beads.timeout_seconds)


SOURCES = (
    Source("beads", lambda config, cursor: beads.read(beads_workspace(config), config.settings.beads, cursor)),
    Source("git", lambda config, _: worktrees.read(config.repo.root, config.repo.beads_dir)),
    Source("knowledge", lambda config, _: knowledge.read(config.repo.beads_dir)),
)


def select(names: Iterable[str]) -> list[Source]:
    """The named sources, or all of them."""
    wanted = set(names)
    known = [source.name for source in SOURCES]
    if unknown := sorted(wanted - set(known)):
        raise ConfigError(f"There is no source named {unknown[0]!r}. The sources are: {', '.join(known)}.")
    return [source for source in SOURCES if not wanted or source.name in wanted]
