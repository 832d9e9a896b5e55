"""Why the hook let a call through unchecked. It is kept for `doctor`, by the hook's arguments."""

from __future__ import annotations

import os
import time

from metrics_agent.errors import MetricsError
from metrics_agent.guard import cache

# A hook whose arguments were corrected never clears the old ones' problem.
_SHOWN_SECONDS = 86_400
_MOST_TOLD = 200


def explain(error: BaseException, state_dir: str | None = None) -> str:
    if isinstance(error, MetricsError):
        return str(error)
    if type(error).__module__ == "sqlite3":
        return (
            f"Cannot use guard.sqlite in {state_dir} ({error}). Check its permissions, or delete it if it is damaged."
        )
    if isinstance(error, OSError):
        return f"{error.filename or 'Input or output'}: {error.strerror or error}. Check its permissions and the disk."
    return f"{type(error).__name__}: {error}"


def report(arguments: list[str], message: str, session: str = "") -> bool:
    """Keep the problem, and return whether it is new to the session."""
    path = cache.path_of("problem", arguments)
    earlier = cache.read(path)
    told = earlier.get("told", []) if earlier.get("message") == message and "is_over" not in earlier else []
    is_new = session not in told
    told = [*told[-_MOST_TOLD:], session] if is_new else told
    return cache.write(path, {"at": time.time(), "message": message, "told": told}) and is_new


def clear(arguments: list[str]) -> None:
    """Note that the hook works again. `doctor` still tells of a recent problem, as a warning."""
    problem = cache.read(path := cache.path_of("problem", arguments))
    if problem and not problem.get("is_over"):
        cache.write(path, problem | {"is_over": True})


def recent() -> list[tuple[float, str, bool]]:
    """Return the last day's problems, oldest first: the time, the message, and whether the hook has worked since."""
    folder = cache.folder()
    names = os.listdir(folder) if os.path.isdir(folder) else []
    found = [cache.read(os.path.join(folder, name)) for name in names if name.startswith("problem-")]
    fresh = [each for each in found if each.get("at", 0) > time.time() - _SHOWN_SECONDS]
    return sorted((each["at"], each["message"], bool(each.get("is_over"))) for each in fresh)
