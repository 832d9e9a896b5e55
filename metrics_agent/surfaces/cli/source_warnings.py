"""Warns on stderr of sources that failed, lines that were skipped, and agents' records that are not read.

A failure is repeated for as long as it lasts. The rest is said once, and `doctor` keeps the whole list.
"""

import hashlib
import re
import shlex
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from metrics_agent.config.loading import CONFIG_NAME, Config
from metrics_agent.config.repository import find_root
from metrics_agent.surfaces.cli.output import warn
from reports.model.report import SourceStatus
from reports.render import words

if TYPE_CHECKING:
    from metrics_agent.ingest.log import Attempt

_LISTED_PROBLEMS = 5
_MEMORY_FILE = "warned.json"
_LINE_NUMBER = re.compile(r"(?<=:)\d+(?=:)|(?<=line )\d+")


class _Warned(msgspec.Struct):
    """What has been said about one subject."""

    # Hashes, as the messages may quote a file's content.
    messages: list[str] = []
    total: int = 0


def warn_about(sources: Iterable[SourceStatus], config: Config, *, already_shown: bool = False) -> None:
    """Warn of newly skipped lines, and of stale or failed sources unless the output has shown those."""
    for source in sources:
        if source.state in ("stale", "failed") and not already_shown:
            state = "is stale" if source.state == "stale" else "failed"
            warn(f"Warning: {source.name} {state}. {source.without_bad_lines().detail}")
        if source.state in ("ok", "stale"):
            warn_of_new_lines(source.name, source.problems, source.skipped + source.merged, config)


def warn_of_failures(attempts: Iterable["Attempt"]) -> bool:
    """Warn of each source that failed, and return whether any did."""
    failed = [attempt for attempt in attempts if attempt.outcome == "failed"]
    for attempt in failed:
        warn(f"Warning: {attempt.title} failed. {attempt.message}")
    return bool(failed)


def warn_of_new_lines(source: str, problems: list[str], total: int, config: Config) -> None:
    """Warn of the bad lines that no earlier command has warned of. `problems` names the first few of `total`."""
    new, earlier_total = _not_yet_said(config, source, problems, total)
    for problem in new[:_LISTED_PROBLEMS]:
        warn(f"Warning: {problem}")
    more = max(total - earlier_total, len(new)) - len(new[:_LISTED_PROBLEMS])
    if more > 0 and new:
        warn(f"Warning: and {more} more lines. `metrics-agent doctor` lists more of them.")
    elif more > 0:
        warn(f"Warning: {source} has {words.count(more, 'more bad line')}. `metrics-agent doctor` lists the first.")


def mention_unlisted_agents(config: Config) -> None:
    """Name the agents' records that are on this machine but not read: always without a configuration, else once."""
    from metrics_agent.onboarding.discovery import unlisted_agents

    found = [f"{title} ({', '.join(paths)})" for title, paths in unlisted_agents(config).items()]
    if new := _not_yet_said(config, "unlisted agents", found, len(found))[0] if config.file else found:
        warn(
            f"Note: this machine has records of {words.listing(new)}, which are not read yet. "
            f"To include what they cost, run `{_init_command(config)}`."
        )


def _init_command(config: Config) -> str:
    """Return the `init` that sets up this configuration when it is run from the current folder."""
    place = ["--config", str(config.file)] if config.file else ["--repo", str(config.folder)]
    is_here = config.folder == find_root(Path.cwd()) and (not config.file or config.file.name == CONFIG_NAME)
    return shlex.join(["metrics-agent", "init", *([] if is_here else place)])


def _not_yet_said(config: Config, subject: str, messages: list[str], total: int) -> tuple[list[str], int]:
    """Remember the messages as said. Return those that were not said last time, and last time's total."""
    path = config.state_dir / _MEMORY_FILE
    try:
        memory = msgspec.json.decode(path.read_bytes(), type=dict[str, _Warned])
    except (OSError, msgspec.DecodeError):
        memory = {}
    earlier = memory.get(subject, _Warned())
    # A bad line is the same one when the lines before it have come or gone.
    keys = [hashlib.sha256(_LINE_NUMBER.sub("", each).encode(errors="replace")).hexdigest()[:16] for each in messages]
    if (now := _Warned(keys, total)) != earlier:
        with suppress(OSError):  # then it is only said again
            path.write_bytes(msgspec.json.encode(memory | {subject: now}))
    new = [
        message
        for place, (message, key) in enumerate(zip(messages, keys, strict=True))
        if keys[: place + 1].count(key) > earlier.messages.count(key)
    ]
    return new, earlier.total
