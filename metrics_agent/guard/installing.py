"""Adds the hook to an agent's settings, or takes it out, and leaves all else in them as it is."""

import difflib
import json
import os
import re
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from metrics_agent.config.loading import Config
from metrics_agent.errors import ConfigError
from metrics_agent.guard.replies import EVENTS

_FILES = {
    "claude_code": ("CLAUDE_CONFIG_DIR", ".claude", "settings.json"),
    "codex": ("CODEX_HOME", ".codex", "hooks.json"),
}
_OURS = re.compile(r"""metrics[-_]agent['"]? guard\b""")
# The first call reads the whole transcript. After this long, the agent goes on without an answer.
_TIMEOUT_SECONDS = 30
_BOM = "\ufeff"


@dataclass(frozen=True)
class Change:
    """A settings file's text before and after. It is empty where there is no file."""

    agent: str
    path: Path
    before: str
    after: str

    @property
    def diff(self) -> str:
        """The lines that change, without their neighbours, which may hold keys."""
        before, after, name = self.before.splitlines(), self.after.splitlines(), str(self.path)
        return "\n".join(difflib.unified_diff(before, after, name, name, n=0, lineterm=""))

    def write(self) -> None:
        """Replace the file in one step. A link to it, and its permissions, stay."""
        target = self.path.resolve()
        if self.after == self.before:
            return
        if not self.after:
            target.unlink()
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name}.{os.getpid()}")
        partial.touch(0o600)
        partial.write_bytes(self.after.encode())
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)


def settings_file(agent: str) -> Path:
    variable, folder, name = _FILES[agent]
    return Path(os.environ.get(variable) or Path.home() / folder) / name


def hook_command(agent: str, config: Config) -> str:
    """Return a command that works in any folder, with any PATH, and cannot exit with 2 even if the program is replaced."""
    script = Path(sys.executable).with_name("metrics-agent")
    words = [str(script)] if script.exists() else [sys.executable, "-P", "-m", "metrics_agent"]
    words += ["guard", "--agent", agent, *(["--config", str(config.file)] if config.file else [])]
    if not (config.file and (config.settings.state_dir or config.settings.repos)):
        words += ["--repo", str(config.repo.root)]
    return f"{shlex.join(words)} || true"


def plan(agent: str, path: Path, command: str | None) -> Change:
    """Return the change that makes this command the guard's only hook in the file. None removes the guard."""
    before, settings = _read(path)
    original, hooks = json.dumps(settings), settings.get("hooks") or {}
    for event in dict.fromkeys([*hooks, *EVENTS[agent]]):
        groups = hooks.get(event, [])
        wanted = [command] if command and event in EVENTS[agent] else []
        if _commands(groups) == wanted:
            continue
        hooks[event] = [kept for group in groups if (kept := _without_ours(group)) is not None]
        hooks[event] += [
            {"hooks": [{"type": "command", "command": each, "timeout": _TIMEOUT_SECONDS}]} for each in wanted
        ]
        settings["hooks"] = hooks
        if not hooks[event]:
            del hooks[event]
        if not hooks:
            del settings["hooks"]
    if json.dumps(settings) == original:
        return Change(agent, path, before, before)
    return Change(agent, path, before, _written_like(before, settings) if settings or path.is_symlink() else "")


def installed_commands(path: Path) -> list[str]:
    hooks = _read(path)[1].get("hooks") or {}
    return list(dict.fromkeys(command for groups in hooks.values() for command in _commands(groups)))


def _commands(groups: Any) -> list[str]:
    lists = [group.get("hooks") for group in groups if isinstance(group, dict)] if isinstance(groups, list) else []
    return [hook["command"] for hooks in lists if isinstance(hooks, list) for hook in hooks if _is_ours(hook)]


def _is_ours(hook: Any) -> bool:
    return isinstance(hook, dict) and bool(_OURS.search(str(hook.get("command"))))


def _without_ours(group: Any) -> Any:
    """Return the group without the guard's hooks, or None if it held nothing else."""
    if not _commands([group]):
        return group
    others = [hook for hook in group["hooks"] if not _is_ours(hook)]
    return group | {"hooks": others} if others else None


def _read(path: Path) -> tuple[str, dict[str, Any]]:
    try:
        text = path.read_bytes().decode() if path.exists() else ""
        settings = json.loads(text.removeprefix(_BOM).strip() or "{}", object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise ConfigError(
            f"{path} is not plain JSON in UTF-8 ({error}). Correct it first. It was not changed."
        ) from error
    hooks = (settings.get("hooks") or {}) if isinstance(settings, dict) else None
    events = {event for events in EVENTS.values() for event in events}
    if not isinstance(hooks, dict) or not all(isinstance(hooks.get(event, []), list) for event in events):
        raise ConfigError(f"{path} must be an object whose `hooks` has a list for each event. It was not changed.")
    return text, settings


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = [key for key, _ in pairs]
    if len(set(keys)) < len(keys):  # writing it back would drop one
        raise ValueError(f"the key {max(keys, key=keys.count)!r} is given twice")
    return dict(pairs)


def _written_like(before: str, settings: dict[str, Any]) -> str:
    """Return the settings as JSON, with the indentation, line ends and escapes of the earlier text."""
    indent = re.search(r'^[ \t]+(?=")', before, re.MULTILINE)
    text = json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=before.isascii())
    text += "\n" if before.endswith("\n") or not before else ""
    return _BOM * before.startswith(_BOM) + (text.replace("\n", "\r\n") if "\r\n" in before else text)
