"""Stand-ins for what transcripts leave out: the tool definitions and the system prompt. Only their sizes are real."""

from collections.abc import Collection

from benchmarks.runtime_replay.provider import CHARACTERS_PER_TOKEN, Json

Version = tuple[int, ...]

# Characters of JSON for each tool in a request of Claude Code 2.1.358 to a scripted model.
_MEASURED = {
    "Agent": 10667,
    "Bash": 12809,
    "Edit": 1739,
    "ListAgents": 2020,
    "Read": 2978,
    "ReportFindings": 2630,
    "ScheduleWakeup": 4799,
    "Skill": 1846,
    "ToolSearch": 1476,
    "Workflow": 5847,
    "Write": 1051,
}
_MEDIAN_CHARACTERS = 2630
# The tools' share of that request. The rest was its system prompt and its first message.
_TOOLS_SHARE = 0.55
# From this version on, Claude Code defers its rarer tools itself.
_DEFERS_SINCE = (2, 1, 69)
_NEVER_DEFERRED = {*_MEASURED, "Glob", "Grep"}
_PURPOSES = {
    "Agent": "Hand a job to a subagent",
    "AskUserQuestion": "Ask the user to choose among options",
    "Bash": "Run a shell command",
    "Edit": "Replace text in a file",
    "EnterPlanMode": "Start planning before any change",
    "ExitPlanMode": "Present the finished plan for approval",
    "Glob": "Find files by a pattern of names",
    "Grep": "Search the contents of files",
    "Read": "Read a file",
    "Skill": "Load a skill",
    "Task": "Hand a job to a subagent",
    "TaskCreate": "Add an item to the task list",
    "TaskList": "Show the task list",
    "TaskOutput": "Get the output of a background job",
    "TaskStop": "Stop a background job",
    "TaskUpdate": "Change an item of the task list",
    "TodoWrite": "Write the to-do list",
    "WebFetch": "Fetch a web page",
    "WebSearch": "Search the web",
    "Write": "Create or overwrite a file",
}
_ARGUMENTS = {"Read": "file_path", "Edit": "file_path", "Write": "file_path", "Bash": "command"}


def purpose(name: str) -> str:
    return _PURPOSES.get(name) or name.removeprefix("mcp__").replace("_", " ")


def filler(tokens: float, word: str = "zqxvkjw") -> str:
    return (f"{word} " * round(max(tokens, 1) * CHARACTERS_PER_TOKEN / (len(word) + 1) + 0.5)).rstrip()


def tools(version: Version, called: Collection[str], smallest_first_call: int) -> list[Json]:
    """Return a version's tools: the usual ones, and those that the team `called` with it.

    They shrink where they would take more than their measured share of the version's smallest first call.
    """
    defers = version >= _DEFERS_SINCE
    usual = {*_PURPOSES, *_MEASURED} - {"Task"} if defers else {*_PURPOSES} - {"Agent"}
    sizes = {
        name: _MEASURED.get("Agent" if name == "Task" else name, _MEDIAN_CHARACTERS) / CHARACTERS_PER_TOKEN
        for name in sorted({*usual, *called})
    }
    deferred = sizes.keys() - _NEVER_DEFERRED if defers else set()
    loaded = sum(tokens for name, tokens in sizes.items() if name not in deferred)
    scale = min(1, _TOOLS_SHARE * smallest_first_call / loaded)
    return [
        _tool(name, scale * tokens) | ({"defer_loading": True} if name in deferred else {})
        for name, tokens in sizes.items()
    ]


def _tool(name: str, tokens: float) -> Json:
    argument = _ARGUMENTS.get(name, "input")
    schema = {"type": "object", "properties": {argument: {"type": "string"}}}
    frame = len(f"{name}{purpose(name)}{schema}") + 50
    description = f"{purpose(name)}. {filler(tokens - frame / CHARACTERS_PER_TOKEN)}"
    return {"name": name, "description": description, "input_schema": schema}
