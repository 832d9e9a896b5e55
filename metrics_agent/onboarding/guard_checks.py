"""`doctor`'s checks of the hook. It fails open, so nothing else would show that it has stopped working."""

import os
import shlex
import shutil
import sqlite3
from collections.abc import Iterator
from datetime import datetime
from itertools import takewhile
from pathlib import Path

from metrics_agent.config.loading import Config, load_config
from metrics_agent.errors import MetricsError
from metrics_agent.guard import cache, installing, problems
from metrics_agent.guard.hook import parse_options
from metrics_agent.guard.replies import AGENTS
from metrics_agent.guard.store import FILE_NAME, Store
from metrics_agent.onboarding.checks import Check

_MOST_SHOWN = 5


def guard_checks(config: Config) -> Iterator[Check]:
    """Yield one check if the guard is set up in any way, or has had a problem."""
    installed, faults = _installed()
    recent, seen, warnings = problems.recent()[-_MOST_SHOWN:], set[str](), []
    for at, message, is_over in recent:
        line = f"{datetime.fromtimestamp(at, config.zone):%Y-%m-%d %H:%M} {message}"
        warnings.append(f"{line} It has worked since." if is_over else line)
    if (config.state_dir / FILE_NAME).exists():
        try:
            with Store(str(config.state_dir)) as store:
                seen = {
                    name.partition(":")[0] for (name,) in store.db.execute("SELECT name FROM notes WHERE kind = 'seen'")
                }
                unpriced = store.db.execute("SELECT DISTINCT value FROM notes WHERE kind = 'unpriced'").fetchall()
            warnings += [
                f"{model} has no price, and counts toward no cap. Add one under `prices:`." for (model,) in unpriced
            ]
        except (sqlite3.Error, OSError) as error:
            faults.append(problems.explain(error, str(config.state_dir)))
    if not (installed or faults or recent or seen or config.settings.guard.has_caps):
        return
    if not os.access(next(folder for folder in Path(cache.folder(), "file").parents if folder.exists()), os.W_OK):
        warnings.append(f"It cannot write to {cache.folder()}, so each call is slow and its problems are not kept.")
    if "codex" in set(installed) - seen:
        warnings.append("Codex has not run it yet. It skips a hook until you trust it with /hooks.")
    if faults or not all(is_over for _, _, is_over in recent):
        yield Check("guard", "failed", "It lets calls through unchecked.", (*faults, *warnings))
    elif agents := sorted({*installed, *seen}):
        yield Check("guard", "warning" if warnings else "ok", f"A hook of {' and '.join(agents)}.", tuple(warnings))
    else:
        yield Check("guard", "warning", "Caps are set, but no agent has the hook. Run `metrics-agent guard install`.")


def _installed() -> tuple[list[str], list[str]]:
    """Return the agents whose own settings have the hook, and what is wrong with its commands."""
    agents, faults = [], []
    for agent in AGENTS:
        path = installing.settings_file(agent)
        try:
            commands = installing.installed_commands(path)
        except (MetricsError, OSError):
            continue  # the agent itself reports that
        agents += [agent] * bool(commands)
        faults += [f"{path}: {fault}" for command in commands if (fault := _fault(command, agent))]
    return agents, faults


def _fault(command: str, agent: str) -> str | None:
    try:
        words = [os.path.expandvars(word) for word in shlex.split(command)]
        given = takewhile(lambda word: word[:1] not in "|;&>2" or not word, words[words.index("guard") + 1 :])
        options = parse_options(list(given))
        if "--config" in options:
            load_config(options["--config"], options.get("--repo"))
    except (MetricsError, ValueError) as error:
        return str(error)
    if options["--agent"] != agent:
        return f"--agent must be {agent} here: each agent needs its own reply."
    if Path(words[0]).is_absolute() and not shutil.which(words[0]):
        return f"There is no program {words[0]}. Run `metrics-agent guard install --write` again."
    return None
