"""Finds the lines that an edit tool or a patch adds to and removes from each file."""

import re
from collections.abc import Iterable
from itertools import filterfalse
from typing import Any

from msgspec import Struct

from collectors.common.line_hashes import line_hashes

# What agents call the arguments of their edit tools.
_PATH_KEYS = ("file_path", "filePath", "path", "notebook_path", "absolute_path")
_NEW_KEYS = ("new_string", "newString", "new_str", "newText", "new_text", "new_source", "content", "file_text")
_OLD_KEYS = ("old_string", "oldString", "old_str", "oldText", "old_text")
_LIST_KEYS = ("edits", "changes")
_PATCH_KEYS = ("patch", "patchText", "input")

_FILE_HEADER = re.compile(
    r"^\*\*\* *(?:(?:Add|Update|Delete) File:|Move File:.+?->)(?P<named>.+)(?:\n\*\*\* Move to: (?P<moved>.+))?"
    r"|^--- (?:a/)?(?P<before>[^\t\n]+)(?:\t.*)?\n\+\+\+ (?:b/)?(?P<after>[^\t\n]+).*",
    re.MULTILINE,
)
_HOME = r"(?:~|\$HOME|/root|(?:[a-z]:|/[a-z])?/(?:home|Users)/[^/]+)"
_AGENTS = "claude|codex|gemini|qwen|copilot|hermes|pi|factory|amp|cursor|(?:config|local/share)/(?:opencode|amp)"
# Agents keep plans and notes in their own folders, and some keep checkouts there too.
_AGENT_FOLDER = re.compile(
    rf"(?:{_HOME}/\.(?:{_AGENTS})(?:[-_][^/]*)?/(?!worktrees/|workspace/)|.*?/\.claude/(?:plans|projects|todos)/)",
    re.IGNORECASE,
)
_TEMPORARY_FOLDER = re.compile(
    rf"(?:(?:/private)?(?:/tmp|/var/tmp|/var/folders)|/dev|{_HOME}/AppData/Local/Temp|\$(?:env:)?(?:TMPDIR|TEMP|TMP))/",
    re.IGNORECASE,
)


class Change(Struct, gc=False):
    """A change to one file. It holds code, so it is never stored."""

    path: str
    new: str = ""
    old: str = ""

    def hashes(self) -> tuple[list[int], list[int]]:
        """Return the hashes of the added lines and of the removed ones. A line on both sides is neither."""
        new, old = _lines(self.new), _lines(self.old)
        is_kept = set(new).intersection(old).__contains__
        return line_hashes(filterfalse(is_kept, new)), line_hashes(filterfalse(is_kept, old))


def tool_changes(arguments: Any) -> list[Change]:
    """Return the changes that an edit tool's arguments ask for."""
    if not isinstance(arguments, dict):
        return patch_changes(arguments) if isinstance(arguments, str) else []
    if patch := _first_text(arguments, _PATCH_KEYS):
        return patch_changes(patch)
    listed = [part for key in _LIST_KEYS if isinstance(arguments.get(key), list) for part in arguments[key]]
    by_path: dict[str, list[dict[str, Any]]] = {}
    for part in (arguments, *listed):
        if isinstance(part, dict) and (path := _first_text(part, _PATH_KEYS) or _first_text(arguments, _PATH_KEYS)):
            by_path.setdefault(path, []).append(part)
    return [Change(path, _joined(parts, _NEW_KEYS), _joined(parts, _OLD_KEYS)) for path, parts in by_path.items()]


def patch_changes(patch: str) -> list[Change]:
    """Return the changes of a unified diff, or of a patch in `apply_patch`'s format."""
    changes, headers = [], list(_FILE_HEADER.finditer(patch))
    for header, end in zip(headers, [*(header.start() for header in headers[1:]), len(patch)], strict=False):
        named = (path.strip() for path in header.group("moved", "named", "after", "before") if path)
        if path := next((path for path in named if path != "/dev/null"), None):
            changes.append(diff_change(path, patch[header.end() : end]))
    return changes


def diff_change(path: str, hunks: str) -> Change:
    lines = hunks.split("\n")
    new, old = ("\n".join(line[1:] for line in lines if line.startswith(sign)) for sign in "+-")
    return Change(path, new, old)


def may_be_work(path: str, session_folder: str | None) -> bool:
    """Return False for a file in an agent's own folder or a temporary one, unless the session runs there."""
    path, folder = path.replace("\\", "/"), (session_folder or "").replace("\\", "/") + "/"
    return all(area.match(folder) or not area.match(path) for area in (_AGENT_FOLDER, _TEMPORARY_FOLDER))


def _lines(text: str) -> list[bytes]:
    """Return the lines without white space, so that one that is only indented anew is unchanged."""
    return text.encode(errors="replace").translate(None, b" \t\r\v\f").split(b"\n")


def _first_text(arguments: dict[str, Any], keys: Iterable[str]) -> str:
    for key in keys:
        if isinstance(text := arguments.get(key), str):
            return text
    return ""


def _joined(parts: list[dict[str, Any]], keys: Iterable[str]) -> str:
    return "\n".join(_first_text(part, keys) for part in parts)
