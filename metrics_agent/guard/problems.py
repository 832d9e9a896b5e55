"""Why the hook let a call through unchecked. It is kept for `doctor`, by the hook's arguments."""

from __future__ import annotations

import os
import time

from metrics_agent.errors import MetricsError
from metrics_agent.guard import cache

# A hook whose arguments were corrected never clears the old ones' problem.
_SHOWN_SECONDS = 86_400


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


def report(arguments: list[str], message: str) -> bool:
    """Keep the problem, and return whether it is a new one."""
    path = cache.path_of("problem", arguments)
    earlier = cache.read(path)
    is_new = earlier.get("message") != message or "is_over" in earlier
    return cache.write(path, {"at": time.time(), "message": message}) and is_new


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
