"""How a source is declared. The settings, `init`, `doctor`, titles and completion all follow from the declaration.

Every command loads all declarations, so a declaration imports its reader only when it is asked to read.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from msgspec import Struct

from collectors.common.reading import Reading, Settings

if TYPE_CHECKING:
    from collectors.common.remote import SourceRequest


class Checkout(Protocol):
    """What a collector may know about the repository that it reads for."""

    @property
    def root(self) -> Path: ...

    @property
    def beads_dir(self) -> Path: ...

    @property
    def remote(self) -> str | None: ...

    @property
    def github(self) -> str | None: ...


class Suggestion(NamedTuple):
    """The line that `init` writes for a service."""

    example: str
    credentials: str
    # True if the example works as it is. Otherwise `init` writes it as a comment.
    is_ready: bool = False


class Source(Struct, frozen=True, kw_only=True, eq=False):
    """What every kind of source declares."""

    # Its key under `sources:`. The warehouse stores it, so it can never change.
    name: str
    title: str
    settings: type[Settings] | None = None
    # Such a source needs no entry under `sources:`. Its settings, if any, are a top-level section of its name.
    always_on: bool = False
    # Each repository has its own. Other sources are read once, however many repositories there are.
    of_repository: bool = False
    # Phrases in the note of a successful read that `doctor` shows as a warning.
    warning_notes: tuple[str, ...] = ()

    def settings_model(self) -> type[Settings] | None:
        """Return the model of its section in the configuration."""
        return self.settings


class SnapshotSource(Source, frozen=True, kw_only=True, eq=False):
    """A source that is read in one call: a web service, or a repository's tracker, worktrees or knowledge."""

    # Called with its settings, the repository and the request.
    read: Callable[[Any, Checkout, SourceRequest], Reading]
    # Lists every file and folder, present or not, that a read depends on. While none changes, it is not read again.
    # An empty list means that only a read can tell.
    files: Callable[[Any, Checkout], list[Path]] | None = None
    suggest: Callable[[Checkout], Suggestion] | None = None
    # Set for a service that is asked about whole windows: the table that stores its answers.
    window_table: str | None = None
    # Such a service is also asked about the same window a week earlier.
    compares_with_week_before: bool = False
