"""Finds and reads the configuration, and resolves it against this machine."""

import os
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from zoneinfo import ZoneInfo

from msgspec import structs

from metrics_agent.config.budgets import BudgetFile, BudgetSettings
from metrics_agent.config.model import FileSettings, RepoSettings, ScheduleSettings
from metrics_agent.config.repository import Repository, find_root, folder_name, open_repository
from metrics_agent.config.yaml_file import read_settings
from metrics_agent.errors import ConfigError

CONFIG_NAME = "metrics-agent.yaml"
SCHEDULE_NAME = "schedules.yaml"


@dataclass(frozen=True)
class Config:
    settings: FileSettings
    schedule: ScheduleSettings
    budgets: BudgetSettings
    repo: Repository
    zone: ZoneInfo
    state_dir: Path
    templates_dir: Path | None
    # Where relative paths start, and the file that was read, if any.
    folder: Path
    file: Path | None

    @property
    def history_dir(self) -> Path:
        return self.repo.beads_dir / "metrics"


def load_config(
    config: str | PathLike[str] | None = None, repo: str | PathLike[str] | None = None, *, defaults_only: bool = False
) -> Config:
    """With `defaults_only`, files in the repository are not read: `init` must work where they are broken."""
    asked_root = None if repo is None else find_root(_existing_folder(Path(repo).expanduser(), "--repo"))
    if config is None:
        folder = asked_root or find_root(Path.cwd())
        file = None if defaults_only else either_spelling(folder / CONFIG_NAME)
    else:
        file = Path(config).expanduser().absolute()
        folder = file.parent
    settings = read_settings(file, FileSettings) if file else FileSettings()
    schedule_file = None if defaults_only else either_spelling(folder / SCHEDULE_NAME)
    repository = _choose_repository(settings, folder, asked_root, file)
    templates = settings.templates_dir and _existing_folder(
        resolve(folder, settings.templates_dir), f"{file}: templates_dir"
    )
    return Config(
        settings=settings,
        schedule=read_settings(schedule_file, ScheduleSettings) if schedule_file else ScheduleSettings(),
        budgets=_budgets(settings, folder, file),
        repo=repository,
        zone=ZoneInfo(settings.timezone) if settings.timezone else machine_zone(),
        state_dir=resolve(folder, settings.state_dir) if settings.state_dir else _default_state_dir(repository),
        templates_dir=templates or None,
        folder=folder,
        file=file,
    )


def resolve(folder: Path, written: str) -> Path:
    """A path from a configuration file: `~` expands, and a relative path starts at the file."""
    return Path(os.path.normpath(folder / os.path.expanduser(written)))  # noqa: PTH111 - Path's raises on ~unknown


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


def either_spelling(path: Path) -> Path | None:
    return next((candidate for candidate in (path, path.with_suffix(".yml")) if candidate.exists()), None)


def _existing_folder(path: Path, setting: str) -> Path:
    if not path.is_dir():
        raise ConfigError(f"{setting}: there is no folder {path}. Check the path.")
    return path


def _choose_repository(settings: FileSettings, folder: Path, asked_root: Path | None, file: Path | None) -> Repository:
    def opened(root: Path, entry: RepoSettings) -> Repository:
        return open_repository(
            root, entry.name, entry.github, tuple(str(resolve(folder, each)) for each in entry.folders)
        )

    if asked_root:
        entries = (entry for entry in settings.repos if find_root(resolve(folder, entry.path)) == asked_root)
        return opened(asked_root, next(entries, RepoSettings()))
    listed = [
        (find_root(_existing_folder(path, f"{file}: repos[{index}].path")), entry)
        for index, entry in enumerate(settings.repos)
        for path in expand(folder, entry.path) or [resolve(folder, entry.path)]
    ]
    if len({root for root, *_ in listed}) > 1:
        raise ConfigError(f"{file}: repos lists several repositories, and a report covers one. Choose it with --repo.")
    if listed:
        return opened(*listed[0])
    beside_file = find_root(folder)
    return open_repository(beside_file if (beside_file / ".beads").is_dir() else find_root(Path.cwd()))


def expand(folder: Path, pattern: str) -> list[Path]:
    """The existing paths that a configured path or glob stands for."""
    import glob

    if (literal := resolve(folder, pattern)).exists():
        return [literal]
    found = glob.glob(os.path.expanduser(pattern), root_dir=folder, recursive=True, include_hidden=True)  # noqa: PTH111, PTH207
    return sorted(resolve(folder, match) for match in found)


def _budgets(settings: FileSettings, folder: Path, file: Path | None) -> BudgetSettings:
    given: BudgetFile = settings
    if settings.budget_file:
        if settings.budgets != BudgetSettings():
            raise ConfigError(f"{file}: budgets and budget_file are both set. Keep one of them.")
        given = read_settings(resolve(folder, settings.budget_file), BudgetFile)
    return structs.replace(
        given.budgets, thresholds=settings.thresholds or given.thresholds or given.budgets.thresholds
    )


def _default_state_dir(repository: Repository) -> Path:
    from platformdirs import user_data_path

    base = user_data_path("metrics-agent", appauthor=False)
    candidates = [base / folder_name(key, repository.root) for key in repository.keys]
    return next((candidate for candidate in candidates if candidate.is_dir()), candidates[0])
