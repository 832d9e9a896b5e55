"""Gives each of a Codex thread's tool calls one row, whichever of its records tell of it.

A call may be logged when the model asks for it, as an item or event when it ends, and again with its output.
"""

from datetime import datetime
from typing import Any

from msgspec import Struct, field, structs

from collectors.agent_logs.codex_records import Item, Payload, Thread, get_nested
from collectors.agent_logs.codex_results import NAMES, Output, Report, read_item, read_output, tool_name
from collectors.agent_logs.codex_scripts import Script, Step, family, read_script, running_cell
from collectors.agent_logs.parsing import javascript, tools
from collectors.agent_logs.parsing.edits import Change
from collectors.agent_logs.parsing.rows import Rows, ToolCall
from collectors.agent_logs.parsing.tools import Pending
from collectors.common import values

# An item comes within a few calls of its output.
_REMEMBERED_IDS = 20


class ToolState(Struct):
    # By call id. A script's command that has no result yet is here under its row's id.
    pending: dict[str, Pending] = field(default_factory=dict)
    scripts: dict[str, Script] = field(default_factory=dict)
    # Ended scripts' commands that have no exit code. A slow one's item comes later.
    unreported: list[Pending] = []
    # The key in `pending` of each command that is still running, by its process id.
    processes: dict[str, str] = field(default_factory=dict)
    # The process or cell that each pending `write_stdin` or `wait` asks about.
    polls: dict[str, str] = field(default_factory=dict)
    finished: list[str] = []
    logs_commands: bool = False
    # Web searches have no id that their two records share. This is the items less the calls, in this turn.
    search_balance: int = 0


class ToolReader:
    def __init__(self, state: ToolState, thread: Thread) -> None:
        self.state, self.thread, self.rows = state, thread, Rows()
        # What open scripts' steps change, by script and step. It is code, so it is no part of the state.
        self.changes: dict[str, list[list[Change]]] = {}

    def take(self) -> Rows:
        """Return the rows. An open script's edits go with them, under the ids that its steps get if they end in order."""
        for key, changes in self.changes.items():
            if script := self.state.scripts.get(key):
                left = (each for step, each in zip(script.steps, changes, strict=True) if not step.is_logged)
                for number, each in enumerate(left, script.rows):
                    call = structs.replace(script.call, tool_call_id=script.row_id(number))
                    tools.add_edits(self.rows, call, each, self.thread.cwd)
        rows, self.rows, self.changes = self.rows, Rows(), {}
        return rows

    def begin(self, payload: Payload, call_id: str, moment: datetime) -> None:
        """Read a call that the model made."""
        state = self.state
        name = tool_name(payload.name or payload.type.removesuffix("_call"), payload.namespace)
        call = self._call(name, call_id, moment)
        if name == "exec" and isinstance(payload.input, str):
            script, self.changes[call_id], arguments = read_script(call, payload.input)
            tools.keep(state.scripts, call_id, script)
            if arguments:
                self._note_folder(arguments)
            return
        arguments = tools.decoded(payload.arguments or payload.input or payload.action)
        tools.begin(state.pending, self.rows, call_id, call, arguments, NAMES, folder=self.thread.cwd)
        if name in NAMES.shell:
            self._note_folder(arguments)
        elif name in ("write_stdin", "wait"):
            asked = get_nested(arguments, "cell_id" if name == "wait" else "session_id")
            tools.keep(state.polls, call_id, values.text(asked) or "")

    def add_output(self, payload: Payload, call_id: str, moment: datetime) -> None:
        state = self.state
        if call_id in state.scripts:
            self._continue_script(call_id, read_output(payload.output), moment)
        elif call_id in state.pending:
            output, asked = read_output(payload.output), state.polls.pop(call_id, None)
            tool = state.pending[call_id].call.tool
            if asked is not None and (self._answer_poll(tool, asked, output, moment) or output.process):
                output = Output("")  # the poll worked, whatever became of the command
            self._continue_call(call_id, output, moment)

    def add_item(self, item: Item, item_id: str, moment: datetime) -> None:
        """Read the report of a call that has ended."""
        state = self.state
        if item_id in state.finished or item.status in ("in_progress", "inProgress"):
            return
        report = read_item(item)
        if item.type == "CommandExecution" and report.tool == "exec_command":
            state.logs_commands = True
        key = item_id if item_id in state.pending else state.processes.get(values.text(item.process_id) or "")
        if item.source == "unified_exec_interaction" and (key in state.polls or item.exit_code is None or not key):
            return  # a poll, which has a call of its own
        entry = state.pending.pop(key, None) if key else None
        if entry is None and report.tool == "web_search":
            # Within a script, it is the script's own step.
            if not state.scripts:
                self.add_search(item_id, report.arguments, report.outcome, moment, is_item=True)
            return
        if entry is None or entry.call.arguments_hash is None:
            entry = self._entry_for(report, entry, item_id, moment)
            tools.add_edits(self.rows, entry.call, report.changes(), self.thread.cwd)
            if report.tool == "exec_command" and item.cwd:
                self.thread.run_in(item.cwd)
        state.unreported = [each for each in state.unreported if each.call.tool_call_id != entry.call.tool_call_id]
        tools.complete(entry, self.rows, report.outcome, report.output, moment)
        self._remember(item_id)

    def add_search(self, search_id: str, action: Any, outcome: str, moment: datetime, *, is_item: bool) -> None:
        """Add a row for a search that the provider ran, unless its other record has done so."""
        before = self.state.search_balance
        self.state.search_balance += 1 if is_item else -1
        if abs(self.state.search_balance) > abs(before):
            entry = tools.describe(self._call("web_search", search_id, moment), action)
            tools.complete(entry, self.rows, outcome, str, moment)

    def end_turn(self) -> None:
        """Forget what can no longer be matched. A script that never ended must not take in a later turn's items."""
        self.rows.tool_calls += [script.call for script in self.state.scripts.values() if not script.rows]
        self.state.scripts.clear()
        self.state.search_balance, self.state.finished = 0, []
        if not self.state.logs_commands:
            self.state.unreported = []

    def _call(self, tool: str, call_id: str, moment: datetime) -> ToolCall:
        return ToolCall(
            session_id=self.thread.session_id, tool_call_id=self.thread.row_id(call_id), called_at=moment, tool=tool
        )

    def _note_folder(self, arguments: Any) -> None:
        folder = get_nested(arguments, "workdir") or get_nested(arguments, "working_directory")
        if folder == self.thread.cwd:
            self.thread.command_cwd = None
        elif javascript.UNKNOWN not in str(folder):
            self.thread.run_in(folder)

    def _remember(self, call_id: str) -> None:
        self.state.finished.append(call_id)
        del self.state.finished[:-_REMEMBERED_IDS]

    def _continue_call(self, key: str, output: Output, moment: datetime) -> None:
        if output.process:
            tools.keep(self.state.processes, output.process, key)
            tools.note_output(self.state.pending[key], self.rows, output.text)
        else:
            tools.finish(self.state.pending, self.rows, key, output.outcome, lambda: output.text, moment)
            self._remember(key)

    def _answer_poll(self, tool: str, asked: str, output: Output, moment: datetime) -> bool:
        """Pass a poll's output to the command or script that it is from. Return whether there is one."""
        state = self.state
        if tool == "wait":
            key = next((key for key, script in state.scripts.items() if script.cell == asked), None)
            if key:
                self._continue_script(key, output, moment)
            return key is not None
        if asked not in state.processes or (output.exit_code is None and output.process is None):
            return False
        if (key := state.processes.pop(asked)) in state.pending:
            self._continue_call(key, output, moment)
        return True

    def _entry_for(self, report: Report, vague: Pending | None, item_id: str, moment: datetime) -> Pending:
        """Return the row for an item that has no call of its own: usually that of the script's step that it reports."""
        state = self.state
        entry = tools.describe(self._call(report.tool, item_id, moment), report.arguments, NAMES)
        if vague:
            return _in_place_of(vague, entry)
        if report.tool == "user_shell":
            return entry
        steps = [(script, step) for script in state.scripts.values() for step in script.steps if not step.is_logged]
        # The same arguments are better evidence than the same tool.
        for is_exact in (True, False):
            for script, step in steps:
                if _matches(step.entry.call, entry.call, is_exact):
                    step.is_logged, entry.call.tool = True, step.entry.call.tool
                    return script.adopt(entry)
            # Without an open script, a late item may be that of a step whose arguments were not plain.
            for earlier in state.unreported if is_exact or not state.scripts else ():
                if _matches(earlier.call, entry.call, is_exact) and (is_exact or earlier.call.arguments_hash is None):
                    state.pending.pop(earlier.call.tool_call_id, None)
                    return _in_place_of(earlier, entry)
        return next(reversed(state.scripts.values())).adopt(entry) if state.scripts else entry

    def _continue_script(self, key: str, output: Output, moment: datetime) -> None:
        script = self.state.scripts[key]
        script.cell = running_cell(output)
        if script.cell:
            return
        del self.state.scripts[key]
        left = [pair for pair in zip(script.steps, script.statuses(output), strict=True) if not pair[0].is_logged]
        if output.outcome != "ok":
            self._end_failed_script(script, left, output.outcome, moment)
        else:
            logged = {family(step.entry.call.tool) for step in script.steps if step.is_logged}
            for step, status in left:
                self._end_step(script, step, status, moment, may_be_skipped=family(step.entry.call.tool) in logged)
        for step, changes in zip(script.steps, self.changes.pop(key, ()), strict=False):
            if step.has_row:
                tools.add_edits(self.rows, step.entry.call, changes, self.thread.cwd)
        if not script.rows:
            tools.complete(Pending(script.call), self.rows, output.outcome, str, moment)

    def _end_failed_script(
        self, script: Script, left: list[tuple[Step, Output]], outcome: str, moment: datetime
    ) -> None:
        """Give the failure to one step. Where commands are logged, the steps after it never ran."""
        if not left:
            return
        *before, (blamed, status) = left[:1] if self.state.logs_commands else left
        for step, _ in before:
            self.rows.tool_calls.append(script.adopt_step(step).call)
            tools.note_output(step.entry, self.rows, status.text)
        tools.complete(script.adopt_step(blamed), self.rows, outcome, lambda: status.text, moment)
        self._await_item(blamed)

    def _end_step(self, script: Script, step: Step, status: Output, moment: datetime, *, may_be_skipped: bool) -> None:
        """Add a step that has no item. It `may_be_skipped` if another call of its tool in the script has one."""
        entry, has_status = step.entry, status.exit_code is not None or status.process is not None
        if may_be_skipped and not step.is_command:
            return
        script.adopt_step(step)
        if not step.is_command:
            if step.process:
                self._answer_poll("write_stdin", step.process, status, moment)
            has_failed = (
                entry.call.tool.startswith("mcp__") and len(script.steps) == 1 and '"isError":true' in status.text
            )
            tools.complete(entry, self.rows, "failed" if has_failed else "ok", lambda: status.text, moment)
        elif has_status:
            self.rows.tool_calls.append(entry.call)
            tools.keep(self.state.pending, entry.call.tool_call_id, entry)
            self._continue_call(entry.call.tool_call_id, status, moment)
        elif not self.state.logs_commands:
            tools.complete(entry, self.rows, None, lambda: status.text, moment)
        elif not may_be_skipped:
            self.rows.tool_calls.append(entry.call)
            tools.note_output(entry, self.rows, status.text)
        else:
            step.has_row = False
        if status.exit_code is None:
            self._await_item(step)

    def _await_item(self, step: Step) -> None:
        if step.is_command:
            self.state.unreported = [*self.state.unreported[1 - _REMEMBERED_IDS :], step.entry]


def _matches(planned: ToolCall, reported: ToolCall, is_exact: bool) -> bool:
    return family(planned.tool) == family(reported.tool) and (
        not is_exact or planned.arguments_hash == reported.arguments_hash
    )


def _in_place_of(earlier: Pending, entry: Pending) -> Pending:
    """Return the earlier entry, with what the item has shown about the call."""
    call = earlier.call
    call.arguments_hash, call.kind = entry.call.arguments_hash, entry.call.kind
    entry.call, entry.first_position = call, earlier.first_position
    return entry
