"""Tells from a tool call's name and arguments whether it can safely be repeated, and which files it uses.

A call that is not clearly a read, a search or a listing is taken to have effects.
"""

import json
import posixpath
import re
import shlex
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from metrics_agent_runtime import text


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


_READS = _words("read view cat")
_LOOKUPS = _READS | _words("get list ls search grep glob find fetch describe tree")
# At the end of a longer name these are often nouns, as in `empty_list`.
_ALSO_NOUNS = _words("list view")
_EDITS = _words("edit write patch replace insert")
_EFFECTS = _EDITS | _words(
    "create update delete remove add set put post send run exec execute start stop kill move rename merge close mark "
    "apply save upload download install submit cancel approve claim lock pop clear reset drop append copy share "
    "archive publish import sync buy book pay and or"
)
# Their answers come from a person, another agent or a moment that has passed, or they cost a fee, or instruct the model.
_NOT_REPEATABLE = _words(
    "ask user input answer agent subagent task output terminal process shell bash stdin console log logs browser "
    "snapshot screenshot clipboard next new unread inbox queue events notifications status time current random token "
    "web skill skills todo tool tools human approval confirmation feedback delegate research"
)
_SHELLS = _words("bash shell shell_command local_shell exec_command terminal execute_bash run_shell_command")
_SHELL_READS = _words("cat head tail nl sed")
_SHELL_LOOKUPS = _SHELL_READS | _words("ls tree find rg grep egrep wc cut sort jq cd pwd echo")
# `git status`, and `git diff` of the working tree, are missing: after a commit their answers cannot be had again.
_GIT_LOOKUPS = _words("log show blame grep ls-files ls-tree")
_GH_LOOKUPS = _words("view list diff")
# With a method or a field, `gh api` may write.
_GH_API_WRITES = re.compile(r"-[XfF]|--(?:method|field|raw-field|input)|graphql")
_WRITING_FLAG = re.compile(r"-(?:delete|exec|ok|fprint|fls|-output|-pre\b|-follow|-compress)")
_WRITING_LETTERS = {"sort": "o", "tree": "o", "tail": "fF"}
_PRINTS_LINES = re.compile(r"(?:\d+(?:,(?:\d+|\$))?p;?)+")
_DISCARDED_ERRORS = re.compile(r"\s2>\s*(?:/dev/null|&1)")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Update|Add|Delete) File: (.+)$", re.MULTILINE)
_PATH_KEYS = ("file_path", "path", "notebook_path", "filePath", "target_file", "relative_path", "filename", "file")
# The model would not know that it had lost a rule, so it would not read these again.
_INSTRUCTIONS = _words("agents.md claude.md gemini.md skill.md soul.md memory.md .cursorrules")


@dataclass(frozen=True)
class Use:
    """What a call does. Two calls with the same `signature` ask for the same thing."""

    signature: int
    is_repeatable: bool = False
    reads: tuple[str, ...] = ()
    edits: tuple[str, ...] = ()
    # A path that it works on without reading it whole, as a search within a file does.
    others: tuple[str, ...] = ()


@lru_cache(4096)
def use_of(name: str, arguments: str) -> Use:
    """Return what a call does, from the tool's name and its arguments as the model wrote them."""
    given = _parsed(arguments)
    signature = hash((name, json.dumps(given, sort_keys=True) if given else arguments))
    own_name = re.split(r"__|\.", name)[-1]  # without an MCP server's name
    *leading, last = text.spaced(own_name).lower().split() or [""]
    words = set(leading) if leading and last in _ALSO_NOUNS else {*leading, last}
    files = tuple(posixpath.normpath(given[key]) for key in _PATH_KEYS if isinstance(given.get(key), str))[:1]
    if "editor" in words or own_name == "str_replace_based_edit_tool":
        words = {"view" if given.get("command") == "view" else "edit"}
    if own_name.lower() in _SHELLS:
        command = _command(given)
        is_repeatable, reads = _shell_lookup(command)
        edits = _patched(command)
        is_repeatable &= not (given.get("run_in_background") or given.get("background"))
    elif words & _EDITS:
        is_repeatable, reads = False, ()
        edits = files or _patched(str(given.get("input") or given.get("patch") or arguments))
    else:
        is_get = str(given.get("method", "get")).lower().startswith("get")
        is_repeatable = is_get and bool(words & _LOOKUPS) and not words & (_EFFECTS | _NOT_REPEATABLE)
        reads, edits = files if is_repeatable and (words & _READS or {"get", "file"} <= words) else (), ()
    holds_rules = any(posixpath.basename(path).lower() in _INSTRUCTIONS for path in reads)
    return Use(signature, is_repeatable and not holds_rules, reads, edits, () if reads or edits else files)


def _parsed(arguments: str) -> dict[str, Any]:
    try:
        given = json.loads(arguments)
    except (ValueError, RecursionError):
        return {}
    return given if isinstance(given, dict) else {}


def _command(given: dict[str, Any]) -> str:
    """Return a shell tool's command line. Codex gives it as a list, usually `["bash", "-lc", line]`."""
    command = given.get("command") or given.get("cmd") or ""
    if not isinstance(command, list):
        return str(command)
    parts = list(map(str, command))
    return parts[2] if len(parts) == 3 and parts[1] in ("-c", "-lc") else shlex.join(parts)


def _patched(patch: str) -> tuple[str, ...]:
    return tuple(posixpath.normpath(path.strip()) for path in _PATCHED_FILE.findall(patch))


def _shell_lookup(line: str) -> tuple[bool, tuple[str, ...]]:
    """Return whether every command in the line only looks things up, and the files that it prints."""
    commands = _split_commands(line)
    if not commands or not all(map(_only_looks, commands)):
        return False, ()
    operands = [word for program, *rest in commands if program in _SHELL_READS for word in rest]
    paths = [word for word in operands if not (word.startswith("-") or word.isdigit() or _PRINTS_LINES.fullmatch(word))]
    return not any(path.startswith(("/dev/", "/proc/")) for path in paths), tuple(map(posixpath.normpath, paths))


def _split_commands(line: str) -> list[list[str]]:
    """Return the words of each command in a pipeline or list, or nothing if the line redirects or substitutes."""
    if any(sign in line.strip() for sign in ("`", "$(", "\n")):
        return []
    lexer = shlex.shlex(_DISCARDED_ERRORS.sub("", line), posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word in ("|", "&&", "||", ";"):
                commands.append([])
            elif word and set(word) <= set("<>&|;()"):
                return []
            else:
                commands[-1].append(word)
    except ValueError:
        return []
    return [command for command in commands if command]


def _only_looks(command: list[str]) -> bool:
    program, *rest = command
    letters = {letter for word in rest if re.match(r"-\w", word) for letter in word}
    if any(map(_WRITING_FLAG.match, rest)) or letters & set(_WRITING_LETTERS.get(program, "")):
        return False
    if program == "git":
        action, *operands = (rest[2:] if rest[:1] == ["-C"] else rest) or [""]
        return action in _GIT_LOOKUPS or (action == "diff" and any(re.search(r"\w\.\.", word) for word in operands))
    if program == "gh":
        if rest[:1] == ["api"]:
            return not any(map(_GH_API_WRITES.match, rest))
        return len(rest) > 1 and rest[0] in ("pr", "issue") and rest[1] in _GH_LOOKUPS
    if program == "sed":
        is_print = len(rest) > 1 and rest[0] == "-n" and bool(_PRINTS_LINES.fullmatch(rest[1]))
        return is_print and not any(word.startswith("-") for word in rest[2:])
    return program in _SHELL_LOOKUPS
