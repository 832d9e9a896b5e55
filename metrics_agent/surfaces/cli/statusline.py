"""The `statusline` command. Claude Code runs it at each redraw, so it reads no configuration and opens no warehouse."""

import json
import os
import select
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from collectors.agent_logs.claude_code_samples import add_sample, home_of
from collectors.common import values
from metrics_agent.surfaces.cli.output import Exit, examples, printable

_INPUT_SECONDS = 1
_INPUT_BYTES = 1 << 20
_OTHER_COMMAND_SECONDS = 5
_LABELS = {"five_hour": "5h", "seven_day": "7d"}
_MOST_LIMITS = 10
_NO_INPUT = "metrics-agent: no status on stdin. `metrics-agent limits` says how to set this up."

# By a window's name: the percentage used, and the Unix time of its reset.
Limits = dict[str, tuple[float, int | None]]


def _ignored_options(command: Any) -> Any:
    """Accept the options that every command takes."""
    for flag in ("--config", "--repo", "--now"):
        command = click.option(flag, hidden=True, expose_value=False, help="Has no effect here.")(command)
    return command


@click.command(
    epilog=examples(
        {
            "The `statusLine` command in Claude Code's settings.json": "statusline",
            "Keep the status line that you have": "statusline --then '~/.claude/statusline.sh'",
        }
    )
)
@click.option("--then", metavar="COMMAND", help="Give this shell command the same input, and print its line instead.")
@_ignored_options
def statusline(then: str | None) -> int:
    """Be Claude Code's status line, and keep its plan's percentages for `limits`.

    It reads Claude Code's JSON on stdin, and exits with 0 whatever that holds.
    """
    content, now = _read_input(), time.time()
    try:
        status = json.loads(content)
    except (ValueError, RecursionError):
        status = None
    limits = _limits(status, now)
    # A full disk must not cost the user their status line. `doctor` notices that the samples have stopped.
    with suppress(OSError, ValueError, TypeError):
        _store(status, limits, now)
    other = _output_of(then, content) if then else None
    with suppress(OSError):
        click.echo(other or f"{_line(status, limits, now)}\n".encode(), nl=False)
    return Exit.DONE


def _read_input() -> bytes:
    """Return what arrives on stdin within a second."""
    content, deadline = b"", time.monotonic() + _INPUT_SECONDS
    with suppress(OSError, ValueError, AttributeError):  # stdin is closed
        while (
            len(content) < _INPUT_BYTES and select.select([sys.stdin], [], [], max(0, deadline - time.monotonic()))[0]
        ):
            if not (piece := os.read(sys.stdin.fileno(), _INPUT_BYTES)):
                break
            content += piece
    return content


def _get(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _limits(status: Any, now: float) -> Limits:
    """Return the windows that have a percentage, and have not reset."""
    given, limits = _get(status, "rate_limits"), {}
    for name in list(given)[:_MOST_LIMITS] if isinstance(given, dict) else ():
        used = values.percentage(_get(given, name, "used_percentage"))
        reset = values.unix_time(_get(given, name, "resets_at"))
        if used is not None and (reset is None or reset.timestamp() > now):
            limits[name[:60]] = used, int(reset.timestamp()) if reset else None
    return limits


def _store(status: Any, limits: Limits, now: float) -> None:
    if not limits:
        return
    transcript = values.text(_get(status, "transcript_path")) or ""
    home = home_of(transcript) or os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"
    sample = {
        "at": round(now, 3),
        "session_id": (values.text(_get(status, "session_id")) or "")[:100],
        "api_ms": values.whole_number(_get(status, "cost", "total_api_duration_ms")),
        "limits": {name: list(window) for name, window in limits.items()},
    }
    add_sample(Path(os.path.expanduser(home)), sample, transcript)  # noqa: PTH111 - Path's raises without a home


def _line(status: Any, limits: Limits, now: float) -> str:
    if not isinstance(status, dict):
        return _NO_INPUT
    parts = [values.text(_get(status, "model", "display_name")) or "Claude Code"]
    if (context := values.percentage(_get(status, "context_window", "used_percentage"))) is not None:
        parts.append(f"context {int(context)}%")
    for name, (used, reset) in limits.items():
        left = f" (resets in {_duration(reset - now)})" if reset else ""
        parts.append(f"{_LABELS.get(name, name.replace('_', ' '))} {int(used)}%{left}")
    return " ".join(printable(" · ".join(parts)).encode(errors="replace").decode().split())


def _duration(seconds: float) -> str:
    hours, minutes = divmod(int(seconds // 60), 60)
    return f"{hours // 24}d {hours % 24}h" if hours >= 24 else f"{hours}h {minutes}m" if hours else f"{minutes}m"


def _output_of(command: str, content: bytes) -> bytes | None:
    """Run the user's own status line in a shell, as Claude Code would. None if it cannot start or takes too long."""
    import subprocess

    with suppress(OSError, subprocess.TimeoutExpired):
        return subprocess.run(
            command, shell=True, input=content, stdout=subprocess.PIPE, timeout=_OTHER_COMMAND_SECONDS, check=False
        ).stdout
    return None
