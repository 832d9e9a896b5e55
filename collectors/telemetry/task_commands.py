"""Finds the tasks that a shell command claims or closes. Only the ids are kept, never the command."""

import re
import shlex
from collections.abc import Iterator
from itertools import takewhile

# (`claim` or `close`, the task). `gt done` closes whatever the agent holds, and names no task.
TaskAction = tuple[str, str | None]

_MAY_TOUCH_TASKS = re.compile(r"\b(?:bd|br|gt)\s[^\n]*?\b(?:update|close|done|hook|claim)\b")
_HEREDOC = re.compile(r"<<-?\s*(['\"]?)(\w+)\1([^\n]*)\n.*?\n\s*\2(?=\s|$)", re.DOTALL)
_COMMENT = re.compile(r"^\s*#.*$", re.MULTILINE)
_REDIRECTION = re.compile(r"(?<!\S)\d*(?:[<>]&[\d-]+|&?>>?\s*[\w./-]+)(?=[\s;&|)]|$)")
_TASK_ID = re.compile(r"[A-Za-z][\w.]{0,40}(?:-[\w.]{1,40}){1,6}")
_ASSIGNMENT = re.compile(r"\w+=")
_SEPARATORS = ";&|()\n"
_WRAPPERS = {"env", "command", "time", "exec", "sudo", "nohup", "then", "do", "else", "if", "{", "!"}
_SHELLS = {"sh", "bash", "zsh"}
# Every other option is taken to have a value, so that no value is mistaken for a task.
_SWITCHES = {
    *("--claim", "--json", "--force", "-f", "--quiet", "-q", "--verbose", "-v", "--silent", "--sandbox", "--no-daemon"),
    *("--no-auto-flush", "--no-auto-import", "--no-db", "--allow-stale", "--continue", "--no-auto", "--suggest-next"),
    *("--claim-next", "--no-color", "--robot"),
}
_NO_EFFECT = {"--help", "-h", "--dry-run", "--readonly"}
_STATUS_ACTIONS = {"in_progress": "claim", "in-progress": "claim", "hooked": "claim", "closed": "close"}
_REFUSED = r"(?im)^\W*error\b[^\n]*{task}|{task}[^\n]*already claimed"
_CONFIRMED = r"(?im)^\W*(?:updated|closed|claimed|hooked)\b[^\n]*{task}"


def task_actions(command: str, depth: int = 0) -> list[TaskAction]:
    if depth > 2 or not _MAY_TOUCH_TASKS.search(command := command.replace("\\\n", " ")):
        return []
    return [action for words in _simple_commands(command) for action in _actions(words, depth)]


def succeeded(task: str | None, output: str, exited_well: bool) -> bool:
    """A compound command's exit status is its last part's, so bd's own words about the task come first."""
    if task:
        whole = rf"(?<![\w.-]){re.escape(task)}(?![\w-]|\.\d)"
        if re.search(_REFUSED.format(task=whole), output):
            return False
        if re.search(_CONFIRMED.format(task=whole), output):
            return True
    return exited_well


def _simple_commands(command: str) -> Iterator[list[str]]:
    text = _REDIRECTION.sub(" ", _COMMENT.sub("", _HEREDOC.sub(r"\3", command)))
    lexer = shlex.shlex(text, posix=True, punctuation_chars=_SEPARATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    words: list[str] = []
    try:
        for token in lexer:
            if token and not token.strip(_SEPARATORS):
                yield words
                words = []
            else:
                words.append(token)
    except ValueError:
        return  # an unclosed quote: what came before it stands
    yield list(takewhile(lambda word: word != "#", words))


def _actions(words: list[str], depth: int) -> list[TaskAction]:
    while words and (words[0] in _WRAPPERS or _ASSIGNMENT.match(words[0]) or words[0] == "timeout"):
        words = words[2 if words[0] == "timeout" else 1 :]
    if not words:
        return []
    program = words[0].rpartition("/")[2]
    if program in _SHELLS and len(words) > 2 and re.fullmatch(r"-\w*c", words[1]):
        return task_actions(words[2], depth + 1)
    if program not in ("bd", "br", "gt") or _NO_EFFECT.intersection(words):
        return []
    (subcommand, *named), options = _split_options(words[1:])
    tasks: list[str | None] = [word for word in named if _TASK_ID.fullmatch(word)]
    if subcommand == "update":
        status = options.get("--status") or options.get("-s") or ""
        action = _STATUS_ACTIONS.get(status) or ("claim" if "--claim" in options else None)
    elif program == "gt":
        # `gt hook ID AGENT` hands the task to another agent.
        action = (
            "claim"
            if subcommand == "hook" and len(named) == 1
            else "close"
            if subcommand in ("done", "close")
            else None
        )
        tasks = tasks or ([options.get("--issue")] if subcommand == "done" else [])
    else:
        action = {"close": "close", "done": "close", "claim": "claim"}.get(subcommand)
    return [(action, task) for task in tasks] if action else []


def _split_options(words: list[str]) -> tuple[list[str], dict[str, str]]:
    named, options, remaining = [], {}, iter(words)
    for word in remaining:
        if not word.startswith("-"):
            named.append(word)
            continue
        name, has_value, value = word.partition("=")
        options[name] = value if has_value or name in _SWITCHES else next(remaining, "")
    return named or [""], options
