"""Matches other machines' repositories with ours, and adds those that only they have."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path

from collectors.beads.workspace import Workspace
from collectors.registry import OF_A_REPOSITORY
from metrics_agent.config.loading import Config
from metrics_agent.config.repository import FOLDER_KEY, Repository
from metrics_agent.config.repository_list import joint_name, with_distinct_names
from metrics_agent.fleet.machines import merged_manifests, retired_machines
from metrics_agent.fleet.manifest import ExportedRepository, Manifest
from metrics_agent.warehouse.connection import Connection
from metrics_agent.warehouse.database import Warehouse


@dataclass(frozen=True)
class Match:
    """A repository in another machine's export, and the repository that it is here."""

    manifest: Manifest
    is_retired: bool
    theirs: ExportedRepository
    ours: Repository


def match_repositories(db: Connection, config: Config) -> list[Match]:
    """Match each exported repository with one of ours, or with a new one that only other machines have.

    Pass the configuration without the fleet's repositories. A retired machine adds to a repository's history, but adds
    no repository.
    """
    manifests = merged_manifests(db)
    retired = retired_machines(db, config, manifests)
    settings = config.settings.sources.fleet
    patterns = () if settings is None or config.is_narrowed else settings.repos
    known = [part.repo for part in config.parts if _is_read_here(part)]
    matches = []
    for manifest in sorted(manifests, key=lambda manifest: manifest.machine in retired):
        is_retired = manifest.machine in retired
        # A machine's own repositories are distinct, even where they share a remote.
        exact = {theirs.keys[0] for theirs in manifest.repositories}
        for theirs in manifest.repositories:
            candidates = [repo for repo in known if repo.key == theirs.keys[0]]
            candidates += [repo for repo in known if repo.key not in exact and share_a_key(repo.keys, theirs.keys)]
            if not candidates and not is_retired and any(is_chosen_by(each, theirs.name) for each in patterns):
                candidates = [_elsewhere(theirs)]
                known += candidates
            matches += [Match(manifest, is_retired, theirs, ours) for ours in candidates[:1]]
            exact.update(ours.key for ours in candidates[:1])
    return matches


def with_fleet(config: Config, warehouse: Warehouse) -> Config:
    """Return the configuration with the repositories that only other machines have added.

    Its key stays the same, so that a repository that appears in an export does not make a digest post twice.
    """
    if config.settings.sources.fleet is None or not warehouse.path.exists():
        return config
    with warehouse.read() as db:
        matches = match_repositories(db, config)
    found: dict[str, Repository] = {}
    for match in (match for match in matches if match.ours.is_elsewhere and not match.is_retired):
        found[match.ours.key] = _also_read_by(found.get(match.ours.key, match.ours), match)
    if not found:
        return config
    # A machine that only merges exports has no repository of its own.
    here = [
        part.repo
        for part in config.parts
        if _is_read_here(part)
        or (config.settings.repos and not any(share_a_key(part.repo.keys, each.keys) for each in found.values()))
    ]
    repos = with_distinct_names([*here, *sorted(found.values(), key=lambda repo: repo.name)])
    return replace(config, repo=replace(config.repo, name=joint_name(repos)), several=tuple(repos))


def is_chosen_by(pattern: str, name: str) -> bool:
    return fnmatchcase(name.lower(), pattern.lower())


def is_same_subject(repo: Repository, manifest: Manifest) -> bool:
    """Return True if that machine's reports and web services are about the same repositories as ours."""
    return share_a_key(repo.keys, manifest.keys)


def _also_read_by(repo: Repository, match: Match) -> Repository:
    has_pulls = match.theirs.has_pull_requests
    return replace(
        repo,
        github=match.theirs.github if has_pulls else repo.github or match.theirs.github,
        has_pulls_elsewhere=repo.has_pulls_elsewhere or has_pulls,
        telemetry_from=repo.telemetry_from + ((match.manifest.machine,) if match.manifest.has_telemetry else ()),
    )


def _is_read_here(config: Config) -> bool:
    if config.repo.is_missing:  # it must fail by name, and keep its own history
        return True
    beads_dir = config.repo.beads_dir
    has_github = config.settings.sources.github and config.repo.github
    return bool(Workspace(beads_dir, 0).has_tracker() or (beads_dir / "knowledge").is_dir() or has_github)


def share_a_key(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    """Return True if two lists of keys name one repository.

    A folder's name counts only if one side has no better key.
    """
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


def choose_readers(matches: Sequence[Match], inactive: Collection[str]) -> list[tuple[Match, tuple[str, ...]]]:
    """Choose the machine whose history is used for each repository that only other machines have.

    Return each chosen match with the sources for which it is used. `inactive` holds the machines that are stale or
    retired.
    """

    def by_health(match: Match) -> tuple[float, str]:
        """Return the sort key: healthy machines by id, so that the choice is stable, then the others, newest export first."""
        manifest = match.manifest
        return (
            _newest_first(manifest.exported_at) if manifest.machine in inactive else float("-inf")
        ), manifest.machine

    readers: dict[str, list[Match]] = {}
    for match in sorted(matches, key=by_health):
        if match.ours.is_elsewhere and not match.is_retired:
            readers.setdefault(match.ours.key, []).append(match)
    chosen = []
    for each in readers.values():
        # A clone that has not been pulled must not hide the work of another, however often it exports.
        tracker = min(each, key=lambda match: _newest_first(match.theirs.newest_at))
        chosen.append((tracker, tuple(source for source in OF_A_REPOSITORY if source != "github")))
        chosen += [(match, ("github",)) for match in each if match.theirs.has_pull_requests][:1]
    return chosen


def _newest_first(moment: datetime | None) -> float:
    """Return the sort key: newest first, undated last."""
    return -moment.timestamp() if moment else float("inf")
