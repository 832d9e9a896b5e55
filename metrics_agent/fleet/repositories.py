"""Matches other machines' repositories with ours, and adds those that only they have."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from collectors.beads.workspace import Workspace
from metrics_agent.config.loading import Config
from metrics_agent.config.repository import FOLDER_KEY, Repository
from metrics_agent.config.repository_list import joint_name, with_distinct_names
from metrics_agent.fleet.machines import merged_manifests
from metrics_agent.fleet.manifest import ExportedRepository, Manifest
from metrics_agent.warehouse.database import Warehouse


@dataclass(frozen=True)
class Match:
    machine: str
    theirs: ExportedRepository
    ours: Repository


def match_repositories(config: Config, manifests: Sequence[Manifest]) -> list[Match]:
    """`config` is as it was loaded."""
    settings = config.settings.sources.fleet
    patterns = () if settings is None or config.is_narrowed else settings.repos
    known = [part.repo for part in config.parts if _is_read_here(part)]
    matches = []
    for manifest in manifests:
        # A machine's own repositories are distinct, even where they share a remote.
        exact = {theirs.keys[0] for theirs in manifest.repositories}
        for theirs in manifest.repositories:
            candidates = [repo for repo in known if repo.key == theirs.keys[0]]
            candidates += [repo for repo in known if repo.key not in exact and _share_a_key(repo.keys, theirs.keys)]
            if not candidates and any(fnmatchcase(theirs.name.lower(), pattern.lower()) for pattern in patterns):
                candidates = [_elsewhere(theirs)]
                known += candidates
            matches += [Match(manifest.machine, theirs, ours) for ours in candidates[:1]]
            exact.update(ours.key for ours in candidates[:1])
    return matches


def with_fleet(config: Config, warehouse: Warehouse) -> Config:
    """Its reports keep their key, so that a repository that turns up in an export does not post a digest twice."""
    if config.settings.sources.fleet is None or not warehouse.path.exists():
        return config
    with warehouse.read() as session:
        manifests = merged_manifests(session)
    found = {match.ours.key: match.ours for match in match_repositories(config, manifests) if match.ours.is_elsewhere}
    if not found:
        return config
    # A machine that only gathers has no repository of its own.
    here = [
        part.repo
        for part in config.parts
        if _is_read_here(part)
        or (config.settings.repos and not any(_share_a_key(part.repo.keys, each.keys) for each in found.values()))
    ]
    repos = with_distinct_names([*here, *sorted(found.values(), key=lambda repo: repo.name)])
    return replace(config, repo=replace(config.repo, name=joint_name(repos)), several=tuple(repos))


def is_same_subject(repo: Repository, manifest: Manifest) -> bool:
    """Whether that machine's reports and web services are about what ours are."""
    return _share_a_key(repo.keys, manifest.keys)


def _is_read_here(config: Config) -> bool:
    beads_dir = config.repo.beads_dir
    has_github = config.settings.sources.github and config.repo.github
    return bool(Workspace(beads_dir, 0).has_tracker() or (beads_dir / "knowledge").is_dir() or has_github)


def _share_a_key(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    """A folder's name counts only where there is nothing better."""
    return any(FOLDER_KEY not in key or key in (ours[0], theirs[0]) for key in set(ours) & set(theirs))


def _elsewhere(theirs: ExportedRepository) -> Repository:
    root = Path(theirs.root)
    return Repository(
        root,
        root / ".beads",
        theirs.name,
        theirs.keys,
        theirs.folder_in_checkout,
        None,
        theirs.github,
        (),
        is_elsewhere=True,
    )
