"""Every source that a collector reads, in the order of the reports.

To add an agent, write `agent_logs/NAME.py` and add one `AgentLog` to `AGENT_LOGS`.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING

from collectors import aws, beads, git, github, posthog, stripe
from collectors.agent_logs import hermes
from collectors.agent_logs.source import AgentLog, LogSource, SkillLogSettings, home_folders

if TYPE_CHECKING:
    from collectors.agent_logs.parsing.increments import FileReader

REPOSITORY_FILES = (beads.SOURCE, git.SOURCE, beads.KNOWLEDGE)

AGENT_LOGS = (
    hermes.TELEMETRY,
    hermes.STATE,
    AgentLog(
        name="claude_code",
        title="Claude Code",
        resume="claude --resume {id}",
        path="~/.claude",
        marker="projects/",
        other_paths=("~/.config/claude",),
        home_variable="CLAUDE_CONFIG_DIR",
        copies_resumed_lines=True,
        reuses_call_ids=True,
    ),
    AgentLog(
        name="codex",
        title="Codex",
        resume="codex resume {id}",
        path="~/.codex",
        marker="sessions/",
        home_variable="CODEX_HOME",
        usage_follows_commands=True,
    ),
    AgentLog(
        name="gemini",
        title="Gemini CLI",
        resume="gemini --resume {id}",
        path="~/.gemini",
        home_variable="GEMINI_CLI_HOME",
        # The variable names the folder above .gemini.
        search=lambda: [
            home / ".gemini" for home in home_folders("GEMINI_CLI_HOME", "~") if any(home.glob(".gemini/tmp/*/chats/"))
        ],
    ),
    AgentLog(
        name="qwen",
        title="Qwen Code",
        resume="qwen --resume {id}",
        path="~/.qwen",
        marker="projects/*/chats/",
        home_variable="QWEN_HOME",
        own_total_can_fall=True,
    ),
    AgentLog(
        name="pi",
        title="pi",
        resume="pi --session {id}",
        path="~/.pi",
        home_variable="PI_CODING_AGENT_DIR",
        # The variable names what is otherwise ~/.pi/agent.
        search=lambda: [
            home
            for home in home_folders("PI_CODING_AGENT_DIR", "~/.pi")
            if (home / "agent/sessions").is_dir() or (home / "sessions").is_dir()
        ],
    ),
    AgentLog(
        name="opencode",
        title="OpenCode",
        resume="opencode --session {id}",
        path="~/.local/share/opencode",
        search=lambda: _data_folders(["opencode", "kilo"], "opencode*.db", "kilo*.db", "storage/message/"),
        own_total_can_fall=True,
    ),
    AgentLog(
        name="copilot",
        title="Copilot CLI",
        resume="copilot --resume={id}",
        records_titles=False,
        path="~/.copilot",
        marker="session-state/",
        home_variable="COPILOT_HOME",
    ),
    AgentLog(
        name="amp",
        title="Amp",
        resume="amp threads continue {id}",
        path="~/.local/share/amp",
        search=lambda: _data_folders(["amp"], "threads/"),
    ),
    AgentLog(name="droid", title="Factory Droid", resume="droid --resume {id}", path="~/.factory", marker="sessions/"),
    AgentLog(name="otel", title="OpenTelemetry", path="traces/*.jsonl", records_commands=False, records_titles=False),
)


def _data_folders(programs: list[str], *markers: str) -> list[Path]:
    """Return those programs' folders under XDG_DATA_HOME, or its default, that hold a match of one of the globs."""
    homes = filter(None, (os.environ.get("XDG_DATA_HOME"), "~/.local/share"))
    folders = dict.fromkeys(Path(home, program).expanduser() for home in homes for program in programs)
    return [folder for folder in folders if any(any(folder.glob(marker)) for marker in markers)]


def _skill_log_reader(settings: SkillLogSettings, zone: tzinfo) -> FileReader:
    from collectors.agent_logs.skill_log import SkillLog

    return SkillLog(settings, zone)


SKILL_LOG = LogSource(
    name="skill_log",
    title="The skill log",
    settings=SkillLogSettings,
    path="injection_log.csv",
    build_reader=_skill_log_reader,
    table="skill_decisions",
    has_undated_rows=True,
)
RUNTIME = LogSource(
    name="runtime",
    title="The runtime store",
    path="runtime.db",
    search=lambda: [
        *hermes.files_named("metrics-agent-runtime/runtime.db"),
        *(folder / "runtime.db" for folder in _data_folders(["metrics-agent-runtime"], "runtime.db")),  # the proxy's
    ],
    table="runtime_requests",
)
LOGS = (*AGENT_LOGS, SKILL_LOG, RUNTIME)

SERVICES = (github.SOURCE, posthog.SOURCE, stripe.SOURCE, aws.SOURCE)

# The names of the sources of which each repository has its own.
OF_A_REPOSITORY = tuple(source.name for source in (*REPOSITORY_FILES, *SERVICES) if source.of_repository)


def runtimes_where(has_quirk: Callable[[AgentLog], bool]) -> list[str]:
    """Return the runtimes of the agent logs that pass a test, for use as a parameter in SQL."""
    return sorted({log.runtime for log in AGENT_LOGS if has_quirk(log)})
