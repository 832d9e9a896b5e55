"""Declares Hermes' two sources, and holds what their readers share."""

import re
from datetime import UTC, datetime
from pathlib import Path

from collectors.agent_logs.source import AgentLog, home_folders
from collectors.common import values

CRON_SESSION = r"^cron_(.+)_\d{8}_\d{6}$"


def files_named(name: str) -> list[Path]:
    """Return the files with this relative path in Hermes' home and in the home of each of its profiles."""
    roots = home_folders("HERMES_HOME", "~/.hermes")
    homes = [home for root in roots for home in (root, *sorted(root.glob("profiles/*")))]
    return [path for home in homes if (path := home / name).is_file()]


def plugin_files_named(name: str) -> list[Path]:
    """Return the files of this name that belong to the hermes-telemetry plugin, which can have a home of its own."""
    in_own_home = [home / "telemetry" / name for home in home_folders("HERMES_TELEMETRY_HOME")]
    return [*filter(Path.is_file, in_own_home), *files_named(f"telemetry/{name}")]


TELEMETRY = AgentLog(
    name="hermes_telemetry",
    title="hermes-telemetry",
    records_titles=False,
    path="~/.hermes/telemetry/telemetry.db",
    search=lambda: plugin_files_named("telemetry.db"),
    shared_runtime="hermes",
    records_session_end=True,
    records_owners=True,
)
STATE = AgentLog(
    name="hermes_state",
    title="Hermes",
    resume="hermes --resume {id}",
    profile_option="--profile",
    path="~/.hermes/state.db",
    search=lambda: files_named("state.db"),
    shared_runtime="hermes",
    records_session_end=True,
    records_owners=True,
    has_totals_only=True,
)


def cron_job(session_id: str) -> str | None:
    """Return the id of the cron job that started the session, which Hermes writes into the session's id."""
    found = re.match(CRON_SESSION, session_id)
    return found[1] if found else None


def profile_of(path: str) -> str | None:
    """Return the profile that a database belongs to. A named profile has its own home, at profiles/NAME."""
    home = Path(path).parent
    home = home.parent if home.name == "telemetry" else home
    return home.name if home.parent.name == "profiles" else None


def time_of(seconds: object) -> datetime | None:
    """Convert seconds since 1970, or a written time, to a datetime."""
    if isinstance(seconds, int | float) and 1e8 < seconds < 3e10:
        return datetime.fromtimestamp(seconds, UTC)
    return values.timestamp(seconds)
