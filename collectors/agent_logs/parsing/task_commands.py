"""Finds the tasks that a shell command or an MCP call claims, releases or closes. Only the ids are kept."""

import re
from functools import lru_cache
from typing import Any

from collectors.agent_logs.parsing.commands import commands_in
from collectors.common import values
from collectors.common.secrets import HIDDEN

# An action (`claim`, `claim_next`, `release` or `close`) and its task id, which is None if the command does not give it.
TaskAction = tuple[str, str | None]
# An action, its task, and whether it worked.
TaskResult = tuple[str, str | None, bool]

_BD_ACTIONS = {
    "claim": "claim",
    **dict.fromkeys(("close", "done", "duplicate", "supersede"), "close"),
    **dict.fromkeys(("unclaim", "defer", "reopen"), "release"),
}
_BD_CLOSING_PAIRS = {("human", "dismiss"), ("human", "respond"), ("todo", "done")}
_GT_RELEASES = ("unhook", "unsling", "release")
_VERBS = "|".join((*_BD_ACTIONS, *_GT_RELEASES, "update", "hook", "assign", "delete", "dismiss", "respond"))
MAY_TOUCH_TASKS = re.compile(rf"\b(?:bd|br|gt)\s[^\n]{{0,1000}}?\b(?:{_VERBS})\b")
_TASK_ID = re.compile(r"[A-Za-z][\w.]{0,40}(?:-[\w.]{1,40}){1,6}")
_NAME = re.compile(r"[\w.@/+-]{1,100}")
# Many services' keys have the shape of an id or a name.
_KEY = re.compile(r"(?:gh[pousr]_|github_pat_|xox[a-z]-|xapp-|[rs]k_(?:live|test)_|sk-)[\w-]{20,}")
_TRACKERS = {"bd", "br", "gt"}
# Every other option is taken to have a value, so that no value is mistaken for a task.
_SWITCHES = {
    *("--claim", "--json", "--force", "-f", "--quiet", "-q", "--verbose", "-v", "--silent", "--sandbox", "--no-daemon"),
    *("--no-auto-flush", "--no-auto-import", "--no-db", "--allow-stale", "--continue", "--no-auto", "--suggest-next"),
    *("--claim-next", "--no-color", "--robot", "--cascade", "--hard"),
}
_NO_EFFECT = {"--help", "-h", "--dry-run", "--readonly"}
_STATUS_ACTIONS = {
    **dict.fromkeys(("in_progress", "in-progress", "hooked"), "claim"),
    **dict.fromkeys(("open", "blocked", "deferred"), "release"),
    "closed": "close",
}
_MCP_VERBS = {"claim", "unclaim", "update", "close", "reopen"}
_REFUSED = r"(?im)^[^\w\n]*(?:error|cannot)\b[^\n]*{task}|{task}[^\n]*already claimed"
_CONFIRMED = (
    r"(?im)^[^\w\n]*(?:(?:updated|closed|claimed|hooked)\b[^\n]*"
    r'|(?:unclaimed|deferred|reopened|deleted|marked|bead) ){task}|"id": ?"{task}"'
)
# An error that names no task, or only the other task of a `duplicate` or `supersede`. An MCP server's may come inside a JSON string.
_GENERAL_ERROR = re.compile(
    r'(?im)^[^\w\n]*(?:error|fatal)\b(?![^\n]*\w-\w)|"error": ?"|\b(?:bd|br|gt): (?:command )?not found'
    r"|\berror (?:calling|executing) tool\b|^error: failed to resolve "
)
_PRINTED_ID = re.compile(
    rf'(?im)(?:^[^\w\n]*(?:updated|claimed|hooked)\b[^\n:]{{0,20}}:? |"id": ?")({_TASK_ID.pattern})'
)
_NEXT_ID = re.compile(rf"(?i)auto-claimed[^\n:]*: ({_TASK_ID.pattern})")


def task_actions(command: str) -> list[TaskAction]:
    """Return what the command does to tasks."""
    if "bd" not in command and "br" not in command and "gt" not in command:
        return []
    if not MAY_TOUCH_TASKS.search(command.replace("\\\n", " ")):
        return []
    return [action for each in commands_in(command) for action in _actions(each.words)]


def assignees(command: str) -> dict[str, str]:
    """Return whom the command assigns each task to. A name in a variable is left out."""
    if "assign" not in command and " -a" not in command:
        return {}
    found: dict[str, str] = {}
    for program, *words in (each.words for each in commands_in(command)):
        (subcommand, *named), options = _split_options(words)
        given = named.pop() if subcommand == "assign" and named else options.get("--assignee", options.get("-a"))
        if program in _TRACKERS and (name := assignee(given)) and "$" not in str(given):
            found |= dict.fromkeys(filter(_is_task_id, named), name)
    return found


def assignee(given: object) -> str | None:
    """Return the name that a task is assigned to. Text that is more than one word may be anything, so it is hidden."""
    name = values.text(given)
    return name if name is None or (_NAME.fullmatch(name) and not _KEY.match(name)) else HIDDEN


@lru_cache(maxsize=1000)
def mcp_verb(tool: str) -> str | None:
    """Return the verb, if a tool of this name may be one with which beads-mcp changes a task.

    Users name the server, and each agent joins that to the tool's name in its own way: `mcp__beads__claim`,
    `beads_claim`, `beads-claim`. Other trackers' tools are called `update_issue` or `issue_update`, so a name with
    that noun must also name BEADS.
    """
    words = re.findall(r"[a-z0-9]+", tool.lower())
    if "issue" in words[-2:] and {"beads", "bd"}.isdisjoint(words):
        return None
    verb = next((word for word in reversed(words) if word != "issue"), None)
    return verb if verb in _MCP_VERBS else None


def mcp_actions(verb: str, arguments: Any) -> list[TaskAction]:
    """Return what a call of beads-mcp's tool does to tasks."""
    if not isinstance(arguments, dict):
        return []
    given = arguments.get("issue_ids") or [arguments.get("issue_id")]
    named = [task for task in given if isinstance(task, str)] if isinstance(given, list) else []
    action = _STATUS_ACTIONS.get(str(arguments.get("status"))) if verb == "update" else _BD_ACTIONS[verb]
    return _for_each(action, named) if named else []


def result(action: TaskAction, actions: list[TaskAction], output: str, exited_well: bool) -> TaskResult | None:
    """Return what became of one of a command's actions. A claim without an id takes the id from the output."""
    kind, task = action
    if kind == "claim_next":
        found = _NEXT_ID.search(output)
        return ("claim", found[1], True) if found else None
    if kind == "claim" and task is None:
        printed = set(_PRINTED_ID.findall(output)) - {given for _, given in actions}
        task = printed.pop() if len(printed) == 1 else None
    return kind, task, succeeded(task, output, exited_well)


def succeeded(task: str | None, output: str, exited_well: bool) -> bool:
    """Return whether the action on the task worked.

    What bd printed about the task decides first, because a compound command's exit status is only its last part's.
    """
    if task:
        whole = rf"(?<![\w.-]){re.escape(task)}(?![\w-]|\.\d)"
        if re.search(_REFUSED.format(task=whole), output):
            return False
        if re.search(_CONFIRMED.format(task=whole), output):
            return True
    return exited_well and not _GENERAL_ERROR.search(output)


def _actions(words: list[str]) -> list[TaskAction]:
    """Return the actions of one simple command."""
    program = words[0]
    if program not in _TRACKERS or _NO_EFFECT.intersection(words):
        return []
    (subcommand, *named), options = _split_options(words[1:])
    if program == "gt":
        return _gt_actions(subcommand, named, options)
    found = _for_each(_bd_action(subcommand, named, options), named)
    return found + [("claim_next", None)] * ("--claim-next" in options)


def _bd_action(subcommand: str, named: list[str], options: dict[str, str]) -> str | None:
    if subcommand == "update":
        if action := _STATUS_ACTIONS.get(options.get("--status") or options.get("-s") or ""):
            return action
        if "--claim" in options:
            return "claim"
        is_let_go = options.get("--defer") or options.get("--assignee", options.get("-a")) == ""
        return "release" if is_let_go else None
    if subcommand == "ready":
        return "claim" if "--claim" in options else None
    if subcommand == "assign":
        return "release" if named[1:] == [""] else None
    if subcommand == "delete":  # without --force it only shows what it would delete
        return "close" if "--force" in options or "-f" in options else None
    return "close" if (subcommand, *named[:1]) in _BD_CLOSING_PAIRS else _BD_ACTIONS.get(subcommand)


def _gt_actions(subcommand: str, named: list[str], options: dict[str, str]) -> list[TaskAction]:
    if subcommand == "done":
        return _for_each("close", named) or _for_each("close", [options.get("--issue", "")]) or [("close", None)]
    if subcommand in _GT_RELEASES:
        # With no argument, it empties the agent's own hook.
        return _for_each("release", named[:1] if subcommand != "release" else named) if named else [("release", None)]
    # `gt hook ID AGENT` hands the task to another agent.
    if subcommand == "hook" and len(named) == 1 and _is_task_id(named[0]):
        return [("claim", named[0])]
    return _for_each("close", named) if subcommand == "close" else []


def _for_each(action: str | None, named: list[str]) -> list[TaskAction]:
    """Return the action for each task id among the words. A claim counts even without one, as it ends the last claim."""
    if action is None:
        return []
    found: list[TaskAction] = [(action, word) for word in named if _is_task_id(word)]
    return found or [(action, None)] * (action == "claim")


def _is_task_id(word: str) -> bool:
    return bool(_TASK_ID.fullmatch(word)) and not _KEY.match(word)


def _split_options(words: list[str]) -> tuple[list[str], dict[str, str]]:
    """Return the positional arguments, of which there is at least one, and the options with their values."""
    named, options, remaining = [], {}, iter(words)
    for word in remaining:
        if not word.startswith("-"):
            named.append(word)
            continue
        name, has_value, value = word.partition("=")
        options[name] = value if has_value or name in _SWITCHES else next(remaining, "")
    return named or [""], options
