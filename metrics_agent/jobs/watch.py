"""The `watch` job. It runs every few minutes, so it opens the warehouse only if a record grew or a runaway may have ended."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime
from hashlib import sha256
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from collectors.agent_logs.source import AgentLog
from collectors.common.secrets import secret
from collectors.registry import AGENT_LOGS
from metrics_agent.agent import Agent
from metrics_agent.ingest.log_files import list_files
from metrics_agent.jobs.results import JobResult
from metrics_agent.warehouse.locks import file_lock

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

_STATE_FILE = "watch.json"
_LOCK_TIMEOUT_SECONDS = 900


class _State(Struct):
    """What the last check saw. Without it, the next run simply checks."""

    checked_at: datetime | None = None
    # A hash of the settings, and one of each source's files.
    settings: str = ""
    files: dict[str, str] = {}
    # When to check again even if nothing has grown.
    check_at: datetime | None = None


def watch(agent: Agent, *, collect: bool = True, retry_now: bool = True) -> JobResult:
    """Read the agents' records that grew, and post the runaways that began or ended. It takes no lock of the other jobs."""
    result, logs = JobResult(), [log for log in AGENT_LOGS if agent.config.is_on(log)]
    if not logs:
        return result
    with watch_lock(agent):
        last, now = _load_state(agent), agent.now()
        # Listed before they are read, so that what is written meanwhile is new to the next run.
        state = _State(now, _settings_hash(agent), {log.name: _files_hash(agent, log) for log in logs})
        is_same = state.settings == last.settings and agent.warehouse.path.exists()
        grown = [log for log in logs if not is_same or state.files[log.name] != last.files.get(log.name)]
        is_due = last.checked_at is None or now < last.checked_at or (last.check_at and last.check_at <= now)
        if not (grown or is_due):
            return result

        from metrics_agent.jobs.clock_check import check_clock
        from metrics_agent.jobs.runaway_notices import check_runaways
        from metrics_agent.sources import collect_logs

        check_clock(agent)
        if collect and grown:
            attempts = collect_logs(agent.config, agent.warehouse, grown, {}, agent.clock, agent.progress)
            result.causes = {each.source: each.message or "" for each in attempts if each.outcome == "failed"}
            result.failed_sources = list(result.causes)
            agent.update_guard()
        result.deliveries, state.check_at = check_runaways(agent, retry_now=retry_now)
        if collect:
            (agent.warehouse.folder / _STATE_FILE).write_bytes(msgspec.json.encode(state))
    return result


def is_watching(agent: Agent) -> bool:
    return any(map(agent.config.is_on, AGENT_LOGS))


def watch_lock(agent: Agent) -> AbstractContextManager[None]:
    """Return the lock that lets one process at a time post runaways."""
    return file_lock(agent.warehouse.folder / "watch.lock", timeout_seconds=_LOCK_TIMEOUT_SECONDS)


def last_check(agent: Agent) -> datetime | None:
    """Return when the job last had something to check."""
    return _load_state(agent).checked_at


def _load_state(agent: Agent) -> _State:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((agent.warehouse.folder / _STATE_FILE).read_bytes(), type=_State)
    return _State()


def _settings_hash(agent: Agent) -> str:
    can_post = bool(secret("SLACK_BOT_TOKEN") or secret("SLACK_WEBHOOK_URL"))
    settings = agent.config.settings
    return _hash([agent.config.repo.key, settings.alerts.runaway_session.enabled, repr(settings.prices), can_post])


def _files_hash(agent: Agent, log: AgentLog) -> str:
    return _hash(list_files(agent.config, log, was_read=True))


def _hash(value: object) -> str:
    return sha256(repr(value).encode(errors="replace")).hexdigest()
