"""The `guard` command. As a hook it is run by `main` before click is imported, and never gets here."""

from pathlib import Path

import click

from metrics_agent.agent import Agent
from metrics_agent.errors import ConfigError
from metrics_agent.guard import installing, lifting
from metrics_agent.guard.replies import AGENTS
from metrics_agent.surfaces.cli.options import json_option, with_agent
from metrics_agent.surfaces.cli.output import Exit, examples, print_json, say

_CODEX_LIMITS = (
    "Codex skips a new or changed hook until you trust it: run /hooks in Codex. A hook cannot end a run there. "
    "It refuses each tool call and each new prompt, and the model may still spend until it gives up."
)


@click.command(
    epilog=examples(
        {
            "See the change to the agents' settings": "guard install",
            "Make it": "guard install --write",
            "Take the hook out again": "guard install --undo --write",
            "Let a stopped session spend $20 more": "guard lift 3f2a9c1b --usd 20",
            "The hook itself, which reads an event on stdin": "guard --agent claude_code",
        }
    )
)
@click.argument("action", type=click.Choice(["install", "lift"]), required=False)
@click.argument("session_id", metavar="[ID]", required=False)
@click.option("--agent", "name", type=click.Choice(AGENTS), help="The agent. [default for install: those found here]")
@click.option("--write", is_flag=True, help="With install: make the change, instead of only showing it.")
@click.option("--settings", "file", metavar="FILE", help="With install: the file to change. [default: the user's own]")
@click.option("--usd", type=float, metavar="N", help="With lift: for only this many more dollars.")
@click.option("--undo", is_flag=True, help="Take the hook out, or end the lift.")
@json_option
@with_agent
def guard(
    agent: Agent,
    action: str | None,
    session_id: str | None,
    name: str | None,
    write: bool,
    file: str | None,
    usd: float | None,
    undo: bool,
    as_json: bool,
) -> int:
    """Stop a session of Claude Code or Codex at the caps under `guard:`, or when it has run away.

    `install` sets the hook up, and `lift` lets one session go on. As a hook it always exits with 0.
    """
    if action == "install" and not session_id:
        return _install(agent, name, file, write=write, undo=undo, as_json=as_json)
    if action != "lift" or not session_id:
        raise ConfigError("Give `guard install`, or `guard lift ID`. Without them it is a hook, which an agent runs.")
    whole_id = lifting.lift(agent.config, session_id, usd=usd, undo=undo)
    if as_json:
        print_json({"session_id": whole_id, "lifted": not undo, "usd": usd})
    elif undo:
        say(f"The guard applies to session {whole_id} again.")
    else:
        say(f"Session {whole_id} may go on{f' for ${usd:,.2f} more' if usd else ''}. Prompt or resume it.")
    return Exit.DONE


def _install(agent: Agent, name: str | None, file: str | None, *, write: bool, undo: bool, as_json: bool) -> int:
    names = [name] if name else [each for each in AGENTS if installing.settings_file(each).parent.is_dir()]
    if not names or (file and not name):
        raise ConfigError("Say which agent's settings to change: --agent claude_code or --agent codex.")
    changes = [
        installing.plan(
            each,
            Path(file).expanduser() if file else installing.settings_file(each),
            None if undo else installing.hook_command(each, agent.config),
        )
        for each in names
    ]
    for change in changes if write else ():
        change.write()
    if as_json:
        listed = [{"agent": each.agent, "path": each.path, "diff": each.diff} for each in changes]
        print_json({"written": write, "changes": listed})
        return Exit.DONE
    for change in changes:
        for line in (change.diff or f"{change.path} needs no change.").splitlines():
            say(line)
    if any(change.diff for change in changes):
        say(
            "Written. It applies to sessions that start from now on."
            if write
            else "Nothing was changed. To make this change, add --write."
        )
    if not undo and not agent.config.settings.guard.has_caps:
        say("No cap is set. Add one to metrics-agent.yaml, as in `guard: {session_usd: 50}`.")
    if not undo and "codex" in names:
        say(_CODEX_LIMITS)
    return Exit.DONE
