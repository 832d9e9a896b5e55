"""The address of everything that has a page. Templates know this as `url`."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from urllib.parse import quote, urlencode

from metrics_agent.surfaces.web.console.scope import Scope

# These describe the last action, not what the visitor is looking at.
_PASSING = ("saved", "through", "csv")
_FOLDERS = {
    "task": "ledger",
    "epic": "ledger",
    "commit": "commits",
    "session": "session",
    "agent": "agents",
    "person": "people",
    "day": "days",
}


@dataclass(frozen=True)
class Addresses:
    """Makes addresses that carry the visitor's window and profile."""

    scope: Scope
    # The address that is being answered.
    path: str
    query: Mapping[str, str]

    def page(self, path: str, /, **query: object) -> str:
        """Return a page's address. `query` adds to the scope or replaces part of it, and None leaves a name out."""
        return _address(path, _merged(self.scope.query(), query))

    def here(self, /, **changes: object) -> str:
        """Return this page's address, with its lists as they are sorted and filtered."""
        return _address(quote(self.path), self.kept(**changes))

    def kept(self, /, **changes: object) -> dict[str, str]:
        """Return this page's query with the changes. A form that changes part of it sends the rest as hidden fields."""
        lasting = {name: value for name, value in self.query.items() if name not in _PASSING}
        return _merged(lasting | self.scope.query(), changes)

    def task(self, task_id: str) -> str:
        """Return the address of a task, an epic or a ticket."""
        return self._named("ledger", task_id)

    def session(self, session_id: str) -> str:
        return self._named("session", session_id)

    def commit(self, sha: str) -> str:
        return self._named("commits", sha)

    def pull(self, number: int, repository: str | None = None) -> str:
        return self.page(f"/console/pulls/{number}", repository=repository)

    def agent(self, name: str) -> str:
        return self._named("agents", name)

    def person(self, name: str) -> str:
        return self._named("people", name)

    def author(self, name: str) -> str:
        """Return the address of someone as git or GitHub names them, which leads on to the person."""
        return self._named("authors", name)

    def day(self, day: date) -> str:
        return self._named("days", day.isoformat())

    def budget(self, budget_id: str) -> str:
        return self._named("budgets", budget_id)

    def alert(self, key: str) -> str:
        return self._named("alerts", key)

    def report(self, period: str, key: str) -> str:
        return self._named(f"reports/{period}", key)

    def of(self, kind: str, name: str, repository: str | None = None) -> str:
        """Return the address of something that a search has found."""
        if kind == "pull request":
            return self.pull(int(name.removeprefix("#")), repository)
        return self._named(_FOLDERS[kind], name)

    def _named(self, kind: str, name: str) -> str:
        return self.page(f"/console/{kind}/{quote(name, safe='')}")


def _merged(query: Mapping[str, str], changes: Mapping[str, object]) -> dict[str, str]:
    """Apply the changes. A new start replaces the whole window, whose options would otherwise contradict each other."""
    cleared = dict.fromkeys(("days", "since", "until")) if changes.get("days") or changes.get("since") else {}
    return {name: str(value) for name, value in {**query, **cleared, **changes}.items() if value not in (None, "")}


def _address(path: str, query: Mapping[str, str]) -> str:
    return f"{path}?{urlencode(query)}" if query else path
