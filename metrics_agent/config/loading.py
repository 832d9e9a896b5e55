"""Finds and reads the configuration, and resolves it against this machine."""

from __future__ import annotations

import glob
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from msgspec import structs

from collectors.common.source import Source
from collectors.github.settings import GitHubSettings
from metrics_agent.config.budgets import BudgetFile, BudgetSettings
from metrics_agent.config.model import FileSettings, ScheduleSettings, SourceSettings
from metrics_agent.config.paths import existing_folder, resolve
from metrics_agent.config.repository import Repository, find_root, folder_name, open_repository
from metrics_agent.config.repository_list import (
    ListedFolder,
    has_content,
    joint_repository,
    listed_folders,
    listed_repositories,
)
from metrics_agent.config.roster import Roster, read_roster, roster_path, write_roster
from metrics_agent.config.yaml_file import read_settings
from metrics_agent.errors import ConfigError

CONFIG_NAME = "metrics-agent.yaml"
SCHEDULE_NAME = "schedules.yaml"
# This file marks a state folder that several repositories share, so that it is found after their list is reordered.
SHARED_MARK = "shared"


@dataclass(frozen=True)
class Config:
    """The resolved configuration. It has one of three scopes.

    - One repository. `members` is empty and `group` is None.
    - A group of repositories that are reported on together. `repo` then represents them all: it has their joint name
      and key, and the first one's paths. `members` holds a Config for each.
    - A member of such a group, which `group` points to. Of the sources, it has only those of a repository.

    Code that works for each repository loops over `parts`, which is right for all three.
    """

    settings: FileSettings
    schedule: ScheduleSettings
    budgets: BudgetSettings
    # What the reports are about.
    repo: Repository
    zone: ZoneInfo
    state_dir: Path
    templates_dir: Path | None
    # Where relative paths start, and the file that was read, if any.
    folder: Path
    file: Path | None
    # Set only in a group: its repositories.
    several: tuple[Repository, ...] = ()
    # Whether --repo chose one of several.
    is_narrowed: bool = False
    # What `repos:` gave when this was loaded, and the repository that --repo asked for.
    listed: tuple[ListedFolder, ...] = ()
    asked_root: Path | None = field(default=None, compare=False)
    # Set only in a member: the group that it belongs to.
    group: Config | None = field(default=None, repr=False, compare=False)

    @property
    def history_dir(self) -> Path:
        """Where the JSON history goes. Writing it must not create a missing repository's folder."""
        return (self.state_dir if self.repo.is_missing else self.repo.beads_dir) / "metrics"

    @cached_property
    def members(self) -> tuple[Config, ...]:
        """A group's Config for each of its repositories. Empty unless this is a group."""
        return tuple(
            replace(
                self,
                settings=structs.replace(self.settings, sources=SourceSettings(github=self._github_for(repo))),
                repo=repo,
                several=(),
                group=self,
            )
            for repo in self.several
        )

    @property
    def parts(self) -> tuple[Config, ...]:
        """A Config for each repository: the members of a group, and otherwise this one."""
        return self.members or (self,)

    @property
    def repo_keys(self) -> tuple[str, ...]:
        return tuple(part.repo.key for part in self.parts)

    def is_on(self, source: Source) -> bool:
        return source.always_on or self.settings_of(source) is not None

    def settings_of(self, source: Source) -> Any:
        """Return the source's section of the configuration. None if it has none, or is not listed."""
        if source.settings is None:
            return None
        return getattr(self.settings if source.always_on else self.settings.sources, source.name)

    def _github_for(self, repo: Repository) -> GitHubSettings | None:
        """Return a member's GitHub settings, or None if no pull requests count for it."""
        settings = self.settings.sources.github
        named = [each for each in self.several if (each.has_pulls_elsewhere if each.is_elsewhere else each.github)]
        if not named:
            return settings if repo is self.several[0] else None  # so that the missing name is reported
        # Trackers in one GitHub repository share its pull requests, which count for the first.
        if repo is not next((each for each in named if each.github_key == repo.github_key), None):
            return None
        return GitHubSettings() if repo.is_elsewhere else settings


def load_config(
    config: str | PathLike[str] | None = None, repo: str | PathLike[str] | None = None, *, defaults_only: bool = False
) -> Config:
    """Find and read the configuration.

    With `defaults_only`, files in the repository are not read: `init` must work where they are broken.
    """
    if isinstance(repo, str) and not defaults_only and (named := _narrowed_by_name(config, repo)):
        return named
    asked_root = None if repo is None else find_root(existing_folder(Path(repo).expanduser(), "--repo"))
    if config is None:
        folder = asked_root or find_root(Path.cwd())
        file = None if defaults_only else existing_yaml(folder / CONFIG_NAME)
    else:
        file = Path(config).expanduser().absolute()
        folder = file.parent
    settings = read_settings(file, FileSettings) if file else FileSettings()
    schedule_file = None if defaults_only else existing_yaml(folder / SCHEDULE_NAME)
    templates = settings.templates_dir and existing_folder(
        resolve(folder, settings.templates_dir), f"{file}: templates_dir"
    )
    return Config(
        settings=settings,
        schedule=read_settings(schedule_file, ScheduleSettings) if schedule_file else ScheduleSettings(),
        budgets=_budgets(settings, folder, file),
        zone=ZoneInfo(settings.timezone) if settings.timezone else machine_zone(),
        templates_dir=templates or None,
        folder=folder,
        file=file,
        **_repository_fields(settings, folder, file, asked_root),
    )


def has_other_folders(config: Config) -> bool:
    """Return whether a listed folder has come or gone since the configuration was loaded."""
    known = _roster(config.settings, config.folder, config.file).repos
    return listed_folders(config.settings.repos, config.folder, known) != config.listed


def relisted(config: Config) -> Config:
    """Return the configuration with the repositories that `repos:` gives now. Its settings and state folder stay."""
    fields = _repository_fields(config.settings, config.folder, config.file, config.asked_root)
    del fields["state_dir"]
    return replace(config, **fields)


def remember_repositories(config: Config) -> None:
    """Note who the listed repositories are, for when a folder is gone. Pass the configuration without the fleet's."""
    if config.is_narrowed or not (path := _roster_path(config.settings, config.folder, config.file)):
        return
    before = read_roster(path).repos
    repos = {
        listed: part.repo
        for part in config.parts
        for listed in part.repo.listed_as
        if (listed in before if part.repo.is_missing else has_content(part.repo.root))
    }
    if repos:
        write_roster(path, Roster(repos, config.repo.key, config.state_dir) if config.several else Roster(repos))


def machine_zone() -> ZoneInfo:
    import warnings

    import tzlocal

    try:
        with warnings.catch_warnings(action="ignore"):
            return ZoneInfo(tzlocal.get_localzone_name() or "UTC")
    except (LookupError, ValueError, OSError) as error:
        raise ConfigError(
            f"Cannot tell this machine's time zone. Set `timezone: Europe/Berlin` or the like in {CONFIG_NAME}."
        ) from error


def existing_yaml(path: Path) -> Path | None:
    """Return the path, with .yaml or .yml, that exists."""
    return next((candidate for candidate in (path, path.with_suffix(".yml")) if candidate.exists()), None)


def _narrowed_by_name(config: str | PathLike[str] | None, name: str) -> Config | None:
    """Return the Config of the repository that reports show under this name.

    None if there is none, or a folder has the name.
    """
    if Path(name).expanduser().exists():
        return None
    whole = load_config(config)
    root = next((repo.root for repo in whole.several if repo.name.lower() == name.lower()), None)
    return load_config(whole.file, root) if root else None


def _repository_fields(
    settings: FileSettings, folder: Path, file: Path | None, asked_root: Path | None
) -> dict[str, Any]:
    """Return the fields of a Config that depend on which repositories are there."""
    roster = _roster(settings, folder, file)
    folders = listed_folders(settings.repos, folder, roster.repos)
    if folders and not asked_root and all(each.is_missing and str(each.path) not in roster.repos for each in folders):
        raise ConfigError(f"{file}: repos[0].path: there is no folder {folders[0].path}. Check the path.")
    listed = listed_repositories(folders, folder, file, roster.repos)
    repos = _chosen_repositories(listed, folder, asked_root)
    is_listed = repos[0] in listed
    # A group is named after its first repository. A glob's matches change unasked, so its group keeps the name it has.
    is_same_group = (
        is_listed
        and any(glob.has_magic(entry.path) for entry in settings.repos)
        and any(repo.key in each.keys for repo in roster.repos.values() for each in listed)
    )
    kept_key = roster.joint_key if is_same_group and repos == listed else None
    is_group = len(repos) > 1 or kept_key is not None
    repo = joint_repository(repos) if is_group else repos[0]
    if settings.state_dir:
        state_dir = resolve(folder, settings.state_dir)
    else:
        state_dir = (is_same_group and roster.state_dir) or _default_state_dir(listed if is_listed else repos)
    return {
        "repo": replace(repo, keys=tuple(dict.fromkeys([kept_key, *repo.keys]))) if kept_key else repo,
        "several": tuple(repos) if is_group else (),
        "is_narrowed": len(listed) > len(repos),
        "state_dir": state_dir,
        "listed": folders,
        "asked_root": asked_root,
    }


def _roster(settings: FileSettings, folder: Path, file: Path | None) -> Roster:
    path = _roster_path(settings, folder, file)
    return read_roster(path) if path else Roster()


def _roster_path(settings: FileSettings, folder: Path, file: Path | None) -> Path | None:
    if file is None or not settings.repos:
        return None
    # The default state folder is named after a repository, so only the roster can lead to it.
    return roster_path(resolve(folder, settings.state_dir) if settings.state_dir else _data_folder(), file)


def _data_folder() -> Path:
    from platformdirs import user_data_path

    return user_data_path("metrics-agent", appauthor=False)


def _chosen_repositories(listed: list[Repository], folder: Path, asked_root: Path | None) -> list[Repository]:
    if asked_root:
        own = [repo for repo in listed if asked_root == repo.root]
        own += [repo for repo in listed if glob.escape(str(asked_root)) in repo.folders]
        # Asking for the folder of the configuration file, if it is not listed itself, means all that are listed.
        is_lists_folder = asked_root == find_root(folder) and len(listed) > 1
        return own[:1] or (listed if is_lists_folder else [open_repository(asked_root)])
    beside_file = find_root(folder)
    return listed or [open_repository(beside_file if (beside_file / ".beads").is_dir() else find_root(Path.cwd()))]


def _budgets(settings: FileSettings, folder: Path, file: Path | None) -> BudgetSettings:
    given: BudgetFile = settings
    if settings.budget_file:
        if settings.budgets != BudgetSettings():
            raise ConfigError(f"{file}: budgets and budget_file are both set. Keep one of them.")
        given = read_settings(resolve(folder, settings.budget_file), BudgetFile)
    return structs.replace(
        given.budgets, thresholds=settings.thresholds or given.thresholds or given.budgets.thresholds
    )


def _default_state_dir(repos: list[Repository]) -> Path:
    """Choose the state folder: one that the repositories already share, else the first that exists, else a new one."""
    base = _data_folder()
    candidates = [base / folder_name(key, repo.root) for repo in repos for key in repo.keys]
    existing = [candidate for candidate in candidates if candidate.is_dir()]
    shared = [candidate for candidate in existing if len(repos) > 1 and (candidate / SHARED_MARK).exists()]
    return [*shared, *existing, *candidates][0]
