"""What to set or do in each agent. A setting is named only if that agent's own program or manual has it."""

from math import ceil

from collectors.registry import AGENT_LOGS

# The agents in which the cache's lifetime can be chosen, and whose records say which one a call had.
WITH_CACHE_SETTING = ("claude_code", "pi")
# Claude Code compacts about this far below its window, to leave room for the summary.
_CLAUDE_CODE_RESERVE = 33_000
_CLAUDE_SETTINGS = "`~/.claude/settings.json`"
_INSTRUCTIONS = {"claude_code": "CLAUDE.md", "gemini": "GEMINI.md", "qwen": "QWEN.md"}
_WITH_AGENTS_FILE = ("codex", "pi", "opencode")
_COMPACT_COMMANDS = dict.fromkeys(("claude_code", "codex", "pi"), "/compact") | dict.fromkeys(
    ("gemini", "qwen"), "/compress"
)


def agent_name(runtime: str) -> str:
    if runtime == "otel":  # a format, which any agent may write
        return "the traced agent"
    titles = [log.title for log in AGENT_LOGS if log.runtime == runtime]
    return titles[0] if len(titles) == 1 else runtime.capitalize()


def cache_lifetime(runtime: str, lifetime: str, *, of_subagents: bool) -> str:
    if runtime == "pi":
        return "set `PI_CACHE_RETENTION=long`" if lifetime == "1h" else "unset `PI_CACHE_RETENTION`"
    return (
        f'set `"{"subagentPromptCacheTtl" if of_subagents else "promptCacheTtl"}": "{lifetime}"` in {_CLAUDE_SETTINGS}'
    )


def compact_at(runtime: str, tokens: int) -> str:
    window = ceil((tokens + _CLAUDE_CODE_RESERVE) / 1000) * 1000
    share = f"to {tokens:,} divided by the model's context window"
    return {
        "claude_code": f'set `"autoCompactWindow": {window}` in {_CLAUDE_SETTINGS}, which compacts at about {tokens:,} tokens',
        "codex": f"set `model_auto_compact_token_limit = {tokens}` in `~/.codex/config.toml`",
        "gemini": f"set `model.compressionThreshold` in `~/.gemini/settings.json` {share}",
        "qwen": f"set `context.autoCompactThreshold` in `~/.qwen/settings.json` {share}",
        "pi": f"set `compaction.reserveTokens` in `~/.pi/agent/settings.json` to the model's context window less {tokens:,}",
    }.get(runtime, f"compact, or start a new session, when the context reaches {tokens:,} tokens")


def compact_before_break(runtime: str) -> str:
    step = f"run `{_COMPACT_COMMANDS[runtime]}`" if runtime in _COMPACT_COMMANDS else "compact"
    return f"{step} before you leave a large session for over an hour, or start a new one when you return"


def trim_prefix(runtime: str) -> str:
    if runtime == "claude_code":
        return "run `/context` in a new session, turn off unused MCP servers with `/mcp`, and shorten `CLAUDE.md`"
    return f"turn off unused MCP servers and skills, and shorten {_instructions(runtime)}"


def instruct(runtime: str, rule: str) -> str:
    return f'add to {_instructions(runtime)}: "{rule}"'


def use_model(runtime: str, model: str) -> str:
    return f"choose {model} with `/model`" if runtime in _COMPACT_COMMANDS else f"make {model} its model"


def _instructions(runtime: str) -> str:
    name = "AGENTS.md" if runtime in _WITH_AGENTS_FILE else _INSTRUCTIONS.get(runtime)
    return f"`{name}`" if name else "its instructions"
