"""Splits a script of Codex's code mode into the tool calls that it made.

The model calls one tool, `exec`, with JavaScript. Codex may log an item for each command, edit and MCP call in it, and
that is the best evidence. Any other call is known only from the script's text and from what the script printed.
"""

import re
from functools import lru_cache
from typing import Any

from msgspec import Struct, structs

from collectors.agent_logs.codex_results import NAMES, Output
from collectors.agent_logs.parsing import javascript, tools
from collectors.agent_logs.parsing.edits import Change
from collectors.agent_logs.parsing.rows import ToolCall
from collectors.common import values

# The result of `exec_command` or `write_stdin`, where the script prints it.
_PRINTED_STATUS = re.compile(
    r'(?:exit_code"?[:=] ?|Process exited with code )(-?\d{1,12})|(?:"session_id": ?|running with session ID )(\d+)'
)
_CELL = re.compile(r"Script running with cell ID (\S{1,100})")


class Step(Struct, gc=False):
    """A call in a script's text. It has no hash if its arguments are known only when it runs."""

    entry: tools.Pending
    # The command that `write_stdin` asks about.
    process: str | None = None
    is_logged: bool = False
    # It has no item, and has become a row as it is written.
    has_row: bool = False

    @property
    def is_command(self) -> bool:
        return self.entry.call.tool in NAMES.shell


class Script(Struct, gc=False):
    # The script itself. It becomes a row only if none of its calls does.
    call: ToolCall
    steps: list[Step] = []
    rows: int = 0
    # Set once the script has outlived its call. `wait` asks for the rest by this id.
    cell: str | None = None

    def adopt(self, entry: tools.Pending) -> tools.Pending:
        """Give a call its place in the script. The first takes the script's id, and so replaces a row for the script."""
        entry.call.tool_call_id = self.row_id(self.rows)
        entry.call.called_at, entry.first_position = self.call.called_at, self.rows * tools.POSITIONS_PER_CALL
        self.rows += 1
        return entry

    def adopt_step(self, step: Step) -> tools.Pending:
        step.has_row = True
        return self.adopt(step.entry)

    def row_id(self, number: int) -> str:
        return self.call.tool_call_id + (f":{number:03}" if number else "")

    def statuses(self, output: Output) -> list[Output]:
        """Return each step's output. It has a status only if the script printed exactly one for each command."""
        text = tools.unescaped(output.text)
        asks = [step.is_command or step.entry.call.tool == "write_stdin" for step in self.steps]
        printed = _PRINTED_STATUS.findall(output.text)
        found = iter(printed if len(printed) == sum(asks) else [])
        pairs = (next(found, ("", "")) if does_ask else ("", "") for does_ask in asks)
        return [Output(text, int(code) if code else None, process or None) for code, process in pairs]


def read_script(call: ToolCall, source: str) -> tuple[Script, list[list[Change]], Any]:
    """Return the script, what each of its steps changes in files, and the arguments of its last command."""
    code = javascript.Script(source)
    script, last_command, texts = Script(tools.describe(call, source).call), None, None
    changes = []
    for name, arguments in code.tool_calls():
        changes.append(tools.changes_of(name, arguments, NAMES))
        last_command = arguments if name in NAMES.shell else last_command
        given = arguments.get("cmd", arguments.get("command")) if isinstance(arguments, dict) else arguments
        if name in NAMES.shell and given == javascript.UNKNOWN and texts is None:
            # Its commands usually come from a list in the script.
            texts = code.texts()
            arguments = {"cmd": "\n".join(texts)}
        entry = tools.describe(structs.replace(call, tool=values.text(name) or "unknown"), arguments, NAMES)
        if javascript.UNKNOWN in str(given if name in NAMES.shell else arguments):
            entry.call.arguments_hash = None
        process = arguments.get("session_id") if name == "write_stdin" and isinstance(arguments, dict) else None
        script.steps.append(Step(entry, values.text(process)))
    tools.share_output([step.entry for step in script.steps])
    return script, changes, last_command


def running_cell(output: Output) -> str | None:
    found = _CELL.match(output.text)
    return found[1] if found else None


@lru_cache(maxsize=1000)
def family(tool: str) -> str:
    """Return what a tool's names have in common. An item spells a connector's tool differently from a script."""
    return "shell" if tool in NAMES.shell else re.sub(r"[\W_]", "", tool)
