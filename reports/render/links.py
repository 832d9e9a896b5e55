"""The addresses of the pages that a report's items have."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote


@dataclass(frozen=True)
class Links:
    """Each method returns None where there is no page."""

    # The console's address.
    console: str | None = None
    # Each repository's address on GitHub, by the name that its ids begin with: "" if there is only one.
    github: Mapping[str, str] = field(default_factory=dict)

    def page(self, name: str) -> str | None:
        return self.console and f"{self.console.rstrip('/')}/console/{name}"

    def session(self, session_id: str) -> str | None:
        return self.page(f"session?session_id={quote(session_id, safe='')}")

    def item(self, item_id: str) -> str | None:
        """Return the address of a task, or of a pull request such as `#12` or `shop#12`."""
        repository, mark, number = item_id.rpartition("#")
        if mark and number.isdigit():
            return self._on_github(repository, f"pull/{number}")
        return self.page(f"ledger/{quote(item_id, safe='')}")

    def landed(self, landed_id: str) -> str | None:
        """Return the address of a pull request, or of a commit such as `1a2b3c4` or `shop@1a2b3c4`."""
        repository, _, sha = landed_id.rpartition("@")
        return self.item(landed_id) if "#" in sha else self._on_github(repository, f"commit/{sha}")

    def _on_github(self, repository: str, path: str) -> str | None:
        return f"{self.github[repository]}/{path}" if repository in self.github else None
