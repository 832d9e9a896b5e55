"""The entry point: runs the command, and turns whatever goes wrong into a message and an exit code."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from metrics_agent.errors import ConfigError, MetricsError


def _is_hook(arguments: Sequence[str]) -> bool:
    """Return whether an agent is running `guard`, however it is mistyped. click would exit with 2, which blocks it."""
    if "guard" not in arguments or not (arguments[0] == "guard" or arguments[0].startswith("--")):
        return False
    return {"install", "lift", "--help", "-h"}.isdisjoint(arguments) and not os.isatty(0)


def run_command(arguments: Sequence[str]) -> int:
    if _is_hook(arguments):
        from metrics_agent.guard import hook

        return hook.run([*arguments[: (at := arguments.index("guard"))], *arguments[at + 1 :]])
    # These are imported only now, because the hook has no time for them.
    import click

    from metrics_agent.own_packages import import_own_packages
    from metrics_agent.surfaces.cli.commands import cli
    from metrics_agent.surfaces.cli.output import DEBUG_VARIABLE, PROGRAM, Exit, warn

    # A monitor reads `health`'s 1 and 2 as verdicts, so its own failures must be "unknown".
    is_health = list(arguments[:1]) == ["health"]
    try:
        import_own_packages()
        return int(cli.main(arguments, PROGRAM, standalone_mode=False) or Exit.DONE)
    except click.ClickException as error:
        error.show()
        code = error.exit_code
    except click.Abort:
        return Exit.INTERRUPTED
    except MetricsError as error:
        warn(f"Error: {error}")
        code = Exit.USAGE if isinstance(error, ConfigError) else Exit.FAILED
    except OSError as error:
        warn(
            f"Error: {error.filename or 'input or output'}: {error.strerror or error}. Check its permissions and the disk."
        )
        code = Exit.FAILED
    except Exception as error:
        if os.environ.get(DEBUG_VARIABLE):
            raise
        warn(
            f"Error: unexpected {type(error).__name__}: {error}\nThis is a bug. Set {DEBUG_VARIABLE}=1 for details to report."
        )
        code = Exit.FAILED
    return Exit.PARTIAL if is_health else code


def _exit_at_once(codes: Sequence[int]) -> None:
    """End the process with the command's code, if it has one, without freeing its modules and DuckDB's idle engine."""
    # Output that cannot be written is left for Python to report.
    with suppress(OSError, ValueError):
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        if codes:
            os._exit(codes[0])


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="replace")  # cron often runs with an ASCII locale
    # Imports and parsing make many objects and few cycles.
    gc.set_threshold(50_000)
    codes: list[int] = []
    atexit.register(_exit_at_once, codes)  # the first to be registered runs last, once all threads have ended
    code = run_command(sys.argv[1:])
    if _is_hook(sys.argv[1:]):
        os._exit(code)  # its reply is flushed, and the agent is waiting
    codes.append(code)
    sys.exit(code)
