"""Pairs tool calls with their results, which may come many lines, or one collection, later."""

import hashlib
import re
import shlex
from collections.abc import Callable, Set
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, field

from collectors.agent_logs.parsing import task_commands
from collectors.agent_logs.parsing.commits import Commit, Commits, commits_of
from collectors.agent_logs.parsing.edits import Change, may_be_work, tool_changes
from collectors.agent_logs.parsing.rows import Edit, Rows, SessionEvent, ToolCall
from collectors.agent_logs.parsing.shell_edits import shell_changes
from collectors.common.limits import TEXT_CHARACTERS
from collectors.common.line_hashes import file_hash
from collectors.common.prompts import prompt_hash


class ToolNames(NamedTuple):
    """What an agent calls the tools that run a shell command, change files, and wait for something."""

    shell: Set[str]
    edit: Set[str]
    poll: Set[str] = frozenset()


# Those of Claude Code, Codex and Hermes. Another agent's reader passes its own to `begin`.
USUAL_NAMES = ToolNames(
    shell={"Bash", "PowerShell", "exec_command", "shell", "shell_command", "local_shell", "terminal"},
    edit={"Edit", "MultiEdit", "Write", "NotebookEdit", "apply_patch", "patch", "write_file"},
    poll={
        "write_stdin",
        "wait",
        "wait_agent",
        "BashOutput",
        "TaskOutput",
        "AgentOutputTool",
        "TaskList",
        "TaskGet",
        "process",
    },
)
_READ_TOOLS = {"read", "read_file", "view"}
_PATH_KEYS = ("file_path", "filePath", "absolute_path", "path")
POLL_COMMAND = re.compile(
    r"\b(?:sleep \d|gh (?:run (?:watch|view|list)|pr checks)|gt mail|b[dr] ready|tmux capture-pane)"
)
EDIT_COMMAND = re.compile(r"\b(?:apply_patch|sed -i|perl -p?i|tee |git (?:apply|checkout|pull|rebase|stash|merge))")
# These change something other than a file's lines, such as a tracker. A batch of them looks alike, and is work all the same.
CHANGE_COMMAND = re.compile(
    r"\b(?:b[dr] (?:create|new|update|close|delete|dep (?:add|remove)|label (?:add|remove)|comments? add)"
    r"|(?:gh|glab) \w{1,10} (?:create|edit|update|close|reopen|comment|review|merge|delete)"
    r"|git (?:mv|rm|add|cherry-pick|revert|branch -[dD]|worktree (?:add|remove))"
    r"|(?:npm|pnpm|yarn|uv|cargo) (?:add|remove|uninstall))\b"
    r"|(?:^|&& )(?:mv|cp|rm|mkdir|chmod|ln) [^;&|\n]{1,500}$"
)
CHANGE_TOOL = re.compile(r"(?i)(?:^|_|task)(?:create|update|add|delete|remove|move|rename|save|close|transition)")
# Matches up to the end of the command even without a `>`, so that no part is searched twice.
PRINTING = re.compile(r"\b(?:cat|echo|printf)\b[^|;&>]*(>?)")
_IN_BACKGROUND = re.compile(r"Command (?:is )?(?:running in|was [\w ]{0,30}backgrounded|moved to|did not complete)")
_PR_URL = re.compile(r"https?://[\w.:-]+/([\w.-]+/[\w.-]+)/pull/(\d{1,9})\b")
# A reply may quote other pull requests, in the description of the new one.
_PR_FIELD = re.compile(rf'url\\*": ?\\*"{_PR_URL.pattern}', re.IGNORECASE)
_PR_TOOL = re.compile(r"(?:(?:create|open)_?(?:pull_?request|pr)|pull_?request_?create)$", re.IGNORECASE)
# Calls whose result never comes must not pile up in the cursor.
_MAX_PENDING = 100
# More events than one command has, so that those of a script's commands stay in order.
POSITIONS_PER_CALL = 1000
_CANONICAL = msgspec.json.Encoder(order="sorted")


class Pending(Struct, gc=False):
    """A tool call that awaits its result."""

    call: ToolCall
    actions: list[task_commands.TaskAction] = []
    creates_pr: bool = False
    commits: Commits | None = None
    assignees: dict[str, str] = field(default_factory=dict)
    # The results that an earlier part of the output has decided, by the index of their action, as a JSON key.
    decided: dict[str, task_commands.TaskResult] = field(default_factory=dict)
    # Orders the events of calls that share one time, as those of one script do.
    first_position: int = 0


def begin(
    pending: dict[str, Pending],
    rows: Rows,
    key: str,
    call: ToolCall,
    arguments: Any,
    names: ToolNames = USUAL_NAMES,
    *,
    folder: str | None = None,
) -> None:
    """Add a tool call to the rows with its edits and commits, and keep it pending until its result comes.

    `arguments` are decoded JSON, raw JSON, or None where they are not recorded. `folder` is the session's.
    """
    entry = describe(call, arguments, names)
    rows.tool_calls.append(call)
    add_edits(rows, call, changes_of(call.tool, arguments, names), folder)
    _add_open_commits(entry, rows)
    keep(pending, key, entry)


def share_output(entries: list[Pending]) -> None:
    """Note that these calls, the steps of one script, have one output between them."""
    committing = [entry.commits for entry in entries if entry.commits]
    for commits in committing:
        commits.shares_output = len(committing) > 1


def unescaped(text: str) -> str:
    """Restore the lines of a command's output that a script printed as JSON."""
    if '"output":' not in text:
        return text
    return text.replace('"output":"', "\n").replace("\\n", "\n").replace('\\"', '"')


def changes_of(tool: str, arguments: Any, names: ToolNames) -> list[Change]:
    """Return what a call asks to change in files."""
    if tool in names.edit:
        return tool_changes(_decoded_raw(arguments))
    command = _command(arguments) if tool in names.shell else None
    return shell_changes(command[:TEXT_CHARACTERS]) if command else []


def add_edits(rows: Rows, call: ToolCall, changes: list[Change], folder: str | None) -> None:
    if len({change.path for change in changes}) == 1:
        call.file_hash = _name_hash(changes[0].path)
    for change in changes:
        if may_be_work(change.path, folder):
            added, removed = change.hashes()
            rows.edits.append(
                Edit(
                    session_id=call.session_id,
                    tool_call_id=call.tool_call_id,
                    edited_at=call.called_at,
                    file=file_hash(change.path),
                    added=added,
                    removed=removed,
                )
            )


def add_turn(rows: Rows, session_id: str, moment: datetime, prompt: str | None = None) -> None:
    """Record that a person, or whatever drives the agent, gave it a prompt. Its hash shows if it is repeated."""
    rows.session_events.append(
        SessionEvent(
            session_id=session_id, happened_at=moment, kind="turn", subject_hash=prompt_hash(prompt) if prompt else None
        )
    )


def keep(entries: dict[str, Any], key: str, entry: object) -> None:
    """Add an entry to those that wait, and drop the oldest if there are too many."""
    entries[key] = entry
    if len(entries) > _MAX_PENDING:
        del entries[next(iter(entries))]


def describe(call: ToolCall, arguments: Any, names: ToolNames = USUAL_NAMES) -> Pending:
    """Set the call's kind and hash, and return it with what to look for in its output."""
    entry = Pending(call)
    command = _command(arguments) if call.tool in names.shell else None
    if command is not None:
        # Only the command is hashed, since agents describe the same command in different words each time.
        arguments, command = command, command[:TEXT_CHARACTERS]
        call.kind = "poll" if POLL_COMMAND.search(command) else "edit" if _edits(command) else None
        entry.actions, entry.creates_pr = task_commands.task_actions(command), "gh pr create" in command
        entry.commits = commits_of(command)
        if entry.actions:
            entry.assignees = task_commands.assignees(command)
    elif call.tool in names.edit:
        call.kind = "edit"
    elif call.tool in names.poll or call.tool.endswith(("snapshot", "screenshot")):
        call.kind = "poll"
    elif verb := task_commands.mcp_verb(call.tool):
        given = decoded(_decoded_raw(arguments))
        entry.actions = task_commands.mcp_actions(verb, given)
        if entry.actions and (assignee := task_commands.assignee(given.get("assignee"))):
            entry.assignees = {task: assignee for _, task in entry.actions if task}
    else:
        entry.creates_pr = _is_pr_tool(call.tool)
    if call.kind is None and (CHANGE_TOOL.search(call.tool) if command is None else CHANGE_COMMAND.search(command)):
        call.kind = "change"
    if call.tool.lower() in _READ_TOOLS and isinstance(given := decoded(arguments), dict):
        path = next(filter(None, map(given.get, _PATH_KEYS)), None)
        call.file_hash = _name_hash(path) if isinstance(path, str) else None
    if arguments is not None:
        data = arguments if isinstance(arguments, msgspec.Raw) else _CANONICAL.encode(arguments)
        call.arguments_hash, call.argument_chars = _hash(data), len(data)
    return entry


def finish(
    pending: dict[str, Pending],
    rows: Rows,
    key: str,
    outcome: str | None,
    output: Callable[[], str],
    ended_at: datetime | None = None,
    *,
    chars: int | None = None,
) -> None:
    """Record a pending call's outcome, and the claims, commits and pull requests that it made.

    If the result's size is given as `chars`, `output` is called only for the few commands whose output matters.
    """
    if entry := pending.pop(key, None):
        entry.call.result_chars = chars
        complete(entry, rows, outcome, output, ended_at)


def complete(
    entry: Pending, rows: Rows, outcome: str | None, output: Callable[[], str], ended_at: datetime | None
) -> None:
    """Do what `finish` does, for a call that the reader keeps itself."""
    call = entry.call
    call.outcome = outcome
    if call.result_chars is None:
        call.result_chars = len(output())
    # Usually the call is still among the last rows, and has just been completed in place.
    if id(call) not in map(id, rows.tool_calls[:-20:-1]):
        rows.tool_calls.append(call)
    if not (entry.actions or entry.creates_pr or entry.commits):
        return
    text, exited_well = "" if outcome == "refused" else output(), outcome in ("ok", None)
    add_commits(entry, rows, text, exited_well, ended_at)
    if outcome == "refused":
        return
    for index, action in enumerate(entry.actions):
        if found := entry.decided.get(str(index)) or task_commands.result(action, entry.actions, text, exited_well):
            rows.session_events.append(_task_event(entry, index, found))
    _add_link(entry, rows, text)


def add_commits(entry: Pending, rows: Rows, text: str, exited_well: bool, ended_at: datetime | None) -> None:
    """Record what became of the commits of a command that has ended."""
    if not (commits := entry.commits):
        return
    commits.read_output(text)
    others_worked = None if _IN_BACKGROUND.match(text) else commits.unprinted_ones_worked(text, exited_well)
    for index, commit in enumerate(commits.each):
        worked = True if commit.sha else others_worked
        rows.session_events.append(_commit_event(entry, index, commit, worked, ended_at if worked else None))


def note_output(entry: Pending, rows: Rows, text: str) -> None:
    """Record what a part of its output proves about a call that has not ended. The output itself is never kept."""
    for index, action in enumerate(entry.actions):
        found, if_failed = (task_commands.result(action, entry.actions, text, well) for well in (True, False))
        if found and found == if_failed and str(index) not in entry.decided:
            entry.decided[str(index)] = found
            rows.session_events.append(_task_event(entry, index, found))
    if entry.commits:
        entry.commits.read_output(text)
        _add_open_commits(entry, rows)
    _add_link(entry, rows, text)


def pr_link(
    session_id: str, moment: datetime, repository: str | None, number: int | None, url: str | None
) -> list[SessionEvent]:
    if found := _PR_URL.search(url or ""):
        repository, number = repository or found[1], number or int(found[2])
    if not number:
        return []
    return [
        SessionEvent(session_id=session_id, happened_at=moment, kind="pr", pr_repository=repository, pr_number=number)
    ]


def decoded(arguments: Any) -> Any:
    """Decode arguments that came as JSON text. Text that is not JSON is returned as it is."""
    if not isinstance(arguments, str):
        return arguments
    try:
        return msgspec.json.decode(arguments)
    except (ValueError, RecursionError):
        return arguments.encode(errors="replace").decode()


def encoded(value: Any) -> str:
    return _CANONICAL.encode(value).decode()


def _decoded_raw(arguments: Any) -> Any:
    return decoded(bytes(arguments).decode(errors="replace")) if isinstance(arguments, msgspec.Raw) else arguments


def _add_open_commits(entry: Pending, rows: Rows) -> None:
    """Record the commits of a command that has not ended. It may never: some tools copy a transcript at each commit."""
    for index, commit in enumerate(entry.commits.each if entry.commits else ()):
        rows.session_events.append(_commit_event(entry, index, commit, True if commit.sha else None, None))


def _add_link(entry: Pending, rows: Rows, text: str) -> None:
    if not entry.creates_pr:
        return
    is_reply = _is_pr_tool(entry.call.tool)
    for repository, number in (is_reply and _PR_FIELD.findall(text)[:1]) or _PR_URL.findall(text)[-1:]:
        entry.creates_pr = False
        rows.session_events.append(_event(entry.call, "pr", pr_repository=repository, pr_number=int(number)))


@lru_cache(maxsize=1000)
def _is_pr_tool(tool: str) -> bool:
    return bool(_PR_TOOL.search(tool[-40:].replace("-", "_")))


def _task_event(entry: Pending, index: int, found: task_commands.TaskResult) -> SessionEvent:
    kind, task, worked = found
    assignee = entry.assignees.get(task or "") if kind == "claim" else None
    position = entry.first_position + index
    return _event(entry.call, kind, task_id=task, succeeded=worked, position=position, assignee=assignee)


def _commit_event(
    entry: Pending, index: int, commit: Commit, worked: bool | None, ended_at: datetime | None
) -> SessionEvent:
    return _event(
        entry.call,
        "commit",
        succeeded=worked,
        position=entry.first_position + index,
        commit_sha=commit.sha,
        subject_hash=commit.subject_hash,
        finished_at=ended_at,
    )


def _event(call: ToolCall, kind: str, **fields: Any) -> SessionEvent:
    return SessionEvent(
        session_id=call.session_id, happened_at=call.called_at, kind=kind, tool_call_id=call.tool_call_id, **fields
    )


def _command(arguments: Any) -> str | None:
    command = arguments.get("command", arguments.get("cmd")) if isinstance(arguments, dict) else None
    if isinstance(command, list):
        return shlex.join(map(str, command))
    return command if isinstance(command, str) else None


def _edits(command: str) -> bool:
    return bool(EDIT_COMMAND.search(command) or (">" in command and any(PRINTING.findall(command))))


def _name_hash(path: str) -> int:
    """Hash a file's name without its folder, since a shell command and a tool spell one path in different ways."""
    return _hash(path.replace("\\", "/").rpartition("/")[2].encode(errors="replace"))


def _hash(data: bytes | msgspec.Raw) -> int:
    return int.from_bytes(hashlib.sha1(data, usedforsecurity=False).digest()[:7])
