"""Exit codes, the examples in the help, and printing: results go to stdout, everything else to stderr."""

import re
import sys
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any

import click

DEBUG_VARIABLE = "METRICS_AGENT_DEBUG"
_TERMINAL_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f]")


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    PARTIAL = 3
    INTERRUPTED = 130


def printable(text: str) -> str:
    """Remove secrets and terminal controls. Messages quote ids and file names from outside, which may hold them."""
    from collectors.common.secrets import redact  # it needs `collectors`, which must wait for `import_own_packages`
    from collectors.common.values import utf8

    return _TERMINAL_CONTROLS.sub(" ", utf8(redact(text)))


def say(text: str) -> None:
    click.echo(printable(text))


def warn(text: str) -> None:
    click.echo(printable(text), err=True)


def print_json(value: object) -> None:
    import msgspec

    from collectors.common import jsonl

    click.echo(msgspec.json.format(jsonl.encode(value)).decode())


def print_csv(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from metrics_agent.views.tables import Table, write_csv
    from reports.render.words import plain

    write_csv(Table(columns, rows), sys.stdout, plain if sys.stdout.isatty() else str)


PROGRAM = "metrics-agent"


def examples(commands_by_purpose: dict[str, str]) -> str:
    lines = [f"  # {purpose}\n  {PROGRAM} {command}" for purpose, command in commands_by_purpose.items()]
    # click leaves a paragraph that starts with \b unwrapped, so a line can be copied whole.
    return "\n".join(["\b", "Examples:", *lines])
