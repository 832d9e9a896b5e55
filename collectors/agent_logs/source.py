"""How a source of local files is declared: its settings, where `init` looks for it, and its quirks."""

from __future__ import annotations

import os
from collections.abc import Callable
from datetime import tzinfo
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

from msgspec import Meta, defstruct

from collectors.common.folders import is_unreadable, matching
from collectors.common.reading import Settings
from collectors.common.source import Source

if TYPE_CHECKING:
    from collectors.agent_logs.parsing.increments import FileReader

Paths = tuple[Annotated[str, Meta(min_length=1)], ...]


class PathSettings(Settings, frozen=True):
    paths: Paths = ()


class SkillLogSettings(PathSettings, frozen=True):
    threshold: Annotated[float, Meta(ge=0, le=1)] = 0.30
    date_order: Literal["auto", "day_first", "month_first"] = "auto"


class LogSource(Source, frozen=True, kw_only=True, eq=False):
    """Local files in any format, of which only those that changed are read. It is off until it is listed.

    Its reader is the module of this package that has its name: see `FileReader`.
    """

    settings: type[PathSettings] = PathSettings
    # The default of its `paths` setting.
    path: str

    # `init` lists `path` if it holds a match of this glob. A final slash matches only folders.
    marker: str | None = None
    # Other folders that `init` tries, and the environment variable that replaces them and `path`.
    other_paths: tuple[str, ...] = ()
    home_variable: str | None = None
    # For files that `marker` cannot describe: returns the paths that `init` lists.
    search: Callable[[], list[Path]] | None = None

    # For a reader that needs its settings and the time zone: builds it.
    build_reader: Callable[[Any, tzinfo], FileReader] | None = None
    # The table whose newest row is the source's newest record.
    table: str = "model_calls"
    # Rows without a time cannot be matched with stored ones, so each read of a file replaces them.
    has_undated_rows: bool = False

    @property
    def runtime(self) -> str:
        """The agent program whose sessions it records, as the warehouse names it. Empty if it records none."""
        return ""

    @property
    def is_discoverable(self) -> bool:
        return bool(self.marker or self.search)

    def settings_model(self) -> type[Settings]:
        """Return its settings class, with `path` as the default of `paths`."""
        name = f"{self.name.title().replace('_', '')}Settings"
        model = defstruct(name, [("paths", Paths, (self.path,))], bases=(self.settings,), module=__name__)
        return cast(type[Settings], model)

    def discover(self) -> list[Path]:
        """Return the paths at which this machine has such files."""
        if self.search:
            try:
                return self.search()
            except PermissionError:  # another agent's closed folder must not stop a report that does not use it
                return []
        homes = home_folders(self.home_variable, self.path, *self.other_paths)
        return [home for home in homes if self.marker and _may_hold(home, self.marker)]

    def reader(self, settings: PathSettings, zone: tzinfo) -> FileReader:
        """Import its reader and return it."""
        if self.build_reader:
            return self.build_reader(settings, zone)
        return cast("FileReader", import_module(f"{__package__}.{self.name}"))


class AgentLog(LogSource, frozen=True, kw_only=True, eq=False):
    """An agent's own record of its sessions, model calls and tool calls. The flags are quirks of that record."""

    # Set where several sources record the sessions of one program.
    shared_runtime: str | None = None
    # The command that resumes the session `{id}`, if the program has one; and the option that chooses a profile.
    resume: str | None = None
    profile_option: str | None = None
    # False if its reader finds no titles of sessions.
    records_titles: bool = True

    # A call's usage is written after the commands that it asked for. Most agents write it before them.
    usage_follows_commands: bool = False
    # A resumed session's file begins with lines copied from the session before it.
    copies_resumed_lines: bool = False
    # Calls without a request id may share one id. Those with a `response_id` are then told apart by time and prompt size.
    reuses_call_ids: bool = False
    # It records each session's start and end. So one without an end is open, and one without calls cost nothing.
    records_session_end: bool = False
    # Sessions have a profile, cron job or sender, which their subagents inherit.
    records_owners: bool = False
    # Its own total of a session falls when messages are undone, though they were billed. So ours may be larger.
    own_total_can_fall: bool = False
    # False if it does not record shell commands, so that claims and commits cannot be seen.
    records_commands: bool = True
    # It keeps running totals in place of calls. The warehouse derives calls from their increases.
    has_totals_only: bool = False

    @property
    def runtime(self) -> str:
        return self.shared_runtime or self.name

    def holds(self, runtime: str) -> bool:
        """Return whether it can hold sessions of that agent program."""
        return runtime == self.runtime


def home_folders(variable: str | None, *defaults: str) -> list[Path]:
    """Return the comma-separated folders of an environment variable, or the defaults if it is not set."""
    named = os.environ.get(variable, "").split(",") if variable else []
    return [Path(name.strip()).expanduser() for name in list(filter(None, named)) or defaults]


def _may_hold(folder: Path, marker: str) -> bool:
    """Return whether the folder has a match, or cannot be searched for one. Its source then fails, and says why."""
    if not os.path.lexists(folder):
        return False
    is_closed = any(is_unreadable(found) for pattern in ("*", marker) for found in matching(folder, pattern))
    return is_closed or any(folder.glob(marker))
