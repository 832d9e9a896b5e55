"""Finds the files that a shell command writes, patches, moves or deletes, and their new text where it is given."""

import posixpath
import re
from itertools import pairwise

from collectors.agent_logs.parsing.commands import Command, commands_in, git_subcommand
from collectors.agent_logs.parsing.edits import Change, patch_changes

# Each branch starts with a letter, which makes the search several times faster than `\b` would.
_MAY_EDIT = re.compile(
    r"apply_?patch|apply\s|patch\s|tee\s|rm(?<!\wrm)\s|mv\s|-Content\s|Out-File\s"
    r"|sed\s[^\n|;]{0,200}?(?<=\s)-(?:\w{0,4}i|-in-place)|perl\s[^\n|;]{0,200}?(?<=\s)-\w{0,4}i"
)
_PRINTS = re.compile(r"\b(?:cat|echo|printf)\b")
_TO_FILE = re.compile(r">(?<![2=-]>)(?!&| ?/dev/)")
_IN_PLACE = re.compile(r"-[a-zA-Z0]{0,4}i|--in-place")
_RECURSIVE = re.compile(r"-[a-zA-Z]{0,3}[rR][a-zA-Z]{0,3}|--recursive|-Recurse")
_SCRIPT_OPTIONS = re.compile(r"-[a-zA-Z0]{0,4}[ef]|--expression|--file")
_NOT_A_NAME = re.compile(r"[*?${}]|^\.*$")
_ABSOLUTE = re.compile(r"[/~$]|[A-Za-z]:")
_POWERSHELL_WRITERS = ("Set-Content", "Add-Content", "Out-File")
_MAX_PATH = 4096


def shell_changes(script: str) -> list[Change]:
    if not (_MAY_EDIT.search(script) or (_TO_FILE.search(script) and _PRINTS.search(script))):
        return []
    changes: dict[str, list[Change]] = {}
    folder, previous = "", Command()
    for command in commands_in(script):
        if command.words[0] in ("cd", "pushd") and len(command.words) > 1:
            folder = _within(folder, command.words[-1])[:_MAX_PATH]
        for change in _changes(command, command.stdin or previous.printed or ""):
            if not _NOT_A_NAME.search(change.path.rpartition("/")[2]) and not change.path.startswith("/dev/"):
                changes.setdefault(_within(folder, change.path), []).append(change)
        previous = command
    return [
        Change(path, "\n".join(part.new for part in parts), "\n".join(part.old for part in parts))
        for path, parts in changes.items()
    ]


def _changes(command: Command, stdin: str) -> list[Change]:
    program, *arguments = (command.words[0] == "git" and git_subcommand(command.words)) or command.words
    named = [word for word in arguments if not word.startswith("-")]
    if program in ("apply_patch", "applypatch", "apply", "patch"):
        return patch_changes("\n".join([*named, stdin]))
    if program == "tee":
        # Without a text of its own, it keeps a log of another program.
        return [Change(path, stdin) for path in named if stdin]
    if program in _POWERSHELL_WRITERS:
        values = dict(pairwise(arguments))
        paths = [values[option] for option in ("-Path", "-LiteralPath", "-FilePath") if option in values] or named
        return [Change(path, values.get("-Value", stdin)) for path in paths[:1]]
    if program in ("sed", "perl") and any(map(_IN_PLACE.match, arguments)):
        return list(map(Change, _files_after_script(arguments)))
    if program == "mv" or (program == "rm" and not any(map(_RECURSIVE.fullmatch, arguments))):
        return list(map(Change, named))
    text = command.printed
    return [] if text is None else [Change(path, text) for path in command.outputs]


def _files_after_script(arguments: list[str]) -> list[str]:
    """Return the files that sed or perl is given. The script follows `-e`, or else is the first word."""
    named, has_script, remaining = [], False, iter(arguments)
    for word in remaining:
        if _SCRIPT_OPTIONS.fullmatch(word):
            has_script = bool(next(remaining, ""))
        elif word and not word.startswith("-"):
            named.append(word)
    return named if has_script else named[1:]


def _within(folder: str, path: str) -> str:
    return path if _ABSOLUTE.match(path) else posixpath.join(folder, path)
