"""Lists the programs that a shell script runs, looking through wrappers, `sh -c` and PowerShell's here-strings."""

import re
import shlex
from collections.abc import Iterator
from functools import lru_cache
from itertools import dropwhile, pairwise

from msgspec import Struct

# Stands in for a word, or a part of one, whose value is known only when the script runs.
UNKNOWN = "$_"

_ASSIGNMENT = re.compile(r"\w+=")
# Words that may stand before a program. The grammar takes reserved ones for plain words after `time` or an error.
_PREFIXES = {
    *("command", "exec", "nohup", "time", "coproc"),
    *("if", "then", "elif", "else", "while", "until", "do", "{", "!"),
}
# These have options of their own, before the program that they run.
_WRAPPERS = {"env", "sudo", "timeout", "xargs", "npx", "bunx", "uv", "uvx", "mise", "direnv", "nice", "rtk"}
_SHELLS = {"sh", "bash", "zsh", "dash", "fish", "pwsh", "powershell", "cmd"}
_WRAPPED = {"bd", "br", "gt", "git", "jj", "tee", "sed", *_SHELLS}
_SCRIPT_OPTION = re.compile(r"-[a-z]*c|-[Cc]ommand|/[Cc]")
_MAX_DEPTH = 2
# One that is never closed runs to the end, so that nothing is searched twice.
_HERE_STRING = re.compile(r"(?:(\$\w{1,99}) ?= ?)?@(['\"])\r?\n(.*?)(?:\r?\n\2@( *\|)?|\Z)", re.DOTALL)
_HERE_STRING_END = re.compile(r"\n['\"]@")
_MAX_VARIABLE_USES = 4


class Command(Struct, gc=False):
    """A simple command: its words without quotes, its here-document, and the files that its output goes to."""

    words: list[str] = []
    stdin: str | None = None
    outputs: list[str] = []

    @property
    def printed(self) -> str | None:
        """The text that it prints, if that is written in the script."""
        match self.words:
            case ["cat"] | ["cat", "-"]:
                return self.stdin
            case ["echo", "-e", *rest] | ["printf", *rest]:
                return "\n".join(word for word in rest if not word.startswith("%")).replace("\\n", "\n")
            case ["echo", "-n", *rest] | ["echo", *rest]:
                return " ".join(rest)
        return None


# One script is searched for tasks, commits and edits in turn.
@lru_cache(maxsize=1)
def commands_in(script: str) -> tuple[Command, ...]:
    """Return each command, with the program's bare name as its first word. Callers share them, so must not change them."""
    return tuple(_unwrapped_commands(script, 0))


def _unwrapped_commands(script: str, depth: int) -> Iterator[Command]:
    """Yield the commands of a script that has `depth` shells around it."""
    # Few scripts get this far, so most collections never load the parser.
    from collectors.agent_logs.parsing.shell import simple_commands

    for command in simple_commands(_without_here_strings(script.replace("\\\n", " "))):
        words = list(dropwhile(lambda word: word in _PREFIXES or _ASSIGNMENT.match(word), command.words))
        if words and words[0] in _WRAPPERS:
            words = list(dropwhile(lambda word: _program(word) not in _WRAPPED, words))
        if not words:
            continue
        command.words = [_program(words[0]), *words[1:]]
        if command.words[0] not in _SHELLS:
            yield command
        elif depth < _MAX_DEPTH:
            inner = next((text for option, text in pairwise(words) if _SCRIPT_OPTION.fullmatch(option)), "")
            yield from _unwrapped_commands(inner, depth + 1)


def git_subcommand(words: list[str]) -> list[str]:
    """Return a git or jj command's words from its subcommand on."""
    index = 1
    while index < len(words) and words[index].startswith("-"):
        index += 2 if words[index] in ("-C", "-c", "-R", "--git-dir", "--work-tree", "--repository") else 1
    return words[index:]


def _program(word: str) -> str:
    return word.replace("\\", "/").rpartition("/")[2].removesuffix(".exe")


def _without_here_strings(script: str) -> str:
    """Rewrite PowerShell's `@' ... '@`, and the variables that hold one, as Bash's quoted words."""
    if not _HERE_STRING_END.search(script):
        return script
    variables: dict[str, str] = {}

    def as_word(text: str, pipe: str | None) -> str:
        return f"echo {shlex.quote(text)} |" if pipe else shlex.quote(text)

    def replace(found: re.Match[str]) -> str:
        if not found[1]:
            return as_word(found[3], found[4])
        variables[found[1]] = found[3]
        return ":"

    script = _HERE_STRING.sub(replace, script)
    if not variables:
        return script
    uses = rf"({'|'.join(map(re.escape, variables))})\b( *\|)?"
    return re.sub(uses, lambda found: as_word(variables[found[1]], found[2]), script, count=_MAX_VARIABLE_USES)
