"""The hook itself: an agent's event comes in on stdin, and the reply goes out on stdout. It fails open."""

import json
import os
import select
import sys
import time
from typing import Any

from metrics_agent.errors import ConfigError
from metrics_agent.guard import problems, replies
from metrics_agent.guard.reading import catch_up
from metrics_agent.guard.settings import Settings
from metrics_agent.guard.store import Store
from metrics_agent.guard.verdict import Judge

_OPTIONS = ("--agent", "--config", "--repo", "--now")
_SWITCHES = ("--json", "--no-collect")
_INPUT_SECONDS = 2


def run(arguments: list[str]) -> int:
    """Answer the event on stdin. It returns 0 whatever happens: both agents take 2 as "block"."""
    try:
        reply = answer(arguments, _read_input())
        if reply:
            print(json.dumps(reply), flush=True)
    except OSError:
        pass  # the agent has hung up
    return 0


def answer(arguments: list[str], given: bytes) -> dict[str, object] | None:
    """Return the reply to an event, or None to let it pass. A failure lets it pass too, and is kept for `doctor`."""
    state_dir, event = None, _parse_event(given)
    try:
        options = parse_options(arguments)
        if not event:
            raise ConfigError("Its input was not a hook's event. `metrics-agent guard install` sets it up as a hook.")
        if not options.keys() & {"--config", "--repo"} and os.path.isdir(str(event.get("cwd"))):
            os.chdir(event["cwd"])
        settings = Settings(options.get("--config"), options.get("--repo"))
        state_dir = settings.values["state_dir"]
        now = settings.parse_time(options["--now"]) if "--now" in options else time.time()
        reply = _judge(options["--agent"], event, settings, now)
    except Exception as error:
        message = problems.explain(error, state_dir)
        text = f"metrics-agent's guard is not checking this session. {message}"
        print(text, file=sys.stderr, flush=True)
        return replies.warning(text) if problems.report(arguments, message, event.get("session_id", "")) else None
    problems.clear(arguments)
    return reply


def parse_options(arguments: list[str]) -> dict[str, str]:
    options, remaining = {}, iter(arguments)
    for word in remaining:
        flag, has_value, value = word.partition("=")
        if flag in _SWITCHES:
            continue
        if flag not in _OPTIONS:
            raise ConfigError(f"`guard` does not take {flag}. See `metrics-agent guard --help`.")
        options[flag] = value if has_value else next(remaining, "")
        if not options[flag]:
            raise ConfigError(f"{flag} needs a value. See `metrics-agent guard --help`.")
    if options.get("--agent") not in replies.AGENTS:
        raise ConfigError(f"--agent must be claude_code or codex, not {options.get('--agent', 'missing')}.")
    return options


def _judge(agent: str, event: dict[str, Any], settings: Settings, now: float) -> dict[str, object] | None:
    session, name = f"{agent}:{event['session_id']}", event.get("hook_event_name") or "PreToolUse"
    with Store(settings.values["state_dir"]) as store:
        store.use_prices(settings.values["prices"])
        _need_snapshot(store, settings, now)
        if not store.note("seen", session):
            store.set_note("seen", session, True)
        threads = catch_up(store, settings, agent, event["session_id"], event.get("transcript_path"))
        judge = Judge(store, settings, session, threads, now)
        if reason := judge.reason_to_stop(is_prompt=name == "UserPromptSubmit"):
            return replies.stop(agent, name, reason)
        warnings = judge.warnings()
    return replies.warning(f"metrics-agent: {' '.join(warnings)}") if warnings else None


def _need_snapshot(store: Store, settings: Settings, now: float) -> None:
    """Try once to copy the warehouse's dollars, if no collection has done so since the caps were set."""
    snapshot, has_task_cap = store.note("basis", "snapshot"), bool(settings.values["guard"]["task_usd"])
    if snapshot and (snapshot["has_tasks"] or not has_task_cap):
        return
    store.set_note("basis", "snapshot", {"has_tasks": has_task_cap})
    store.db.commit()
    if os.path.exists(os.path.join(settings.values["state_dir"], "warehouse.duckdb")):
        from metrics_agent.own_packages import import_own_packages

        import_own_packages()
        from metrics_agent.guard.snapshot import save_first

        save_first(settings.config, settings.repo, now)


def _parse_event(given: bytes) -> dict[str, Any]:
    """Return the event, which is empty if the input is not one."""
    try:
        event = json.loads(given.decode(errors="replace"))
    except (ValueError, RecursionError):
        return {}
    return event if isinstance(event, dict) and isinstance(event.get("session_id"), str) and event["session_id"] else {}


def _read_input() -> bytes:
    """Return what arrives on stdin, without waiting for ever for its end."""
    pieces = []
    try:
        while select.select([0], [], [], _INPUT_SECONDS)[0] and (piece := os.read(0, 1 << 20)):
            pieces.append(piece)
    except (OSError, ValueError):
        pass  # stdin is closed
    return b"".join(pieces)
