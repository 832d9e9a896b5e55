"""`init` and `doctor`."""

from pathlib import Path

import click

from metrics_agent.agent import Agent
from metrics_agent.cli.options import collect_option, json_option, place_options, with_agent
from metrics_agent.cli.output import Exit, print_json, say, warn
from metrics_agent.config.loading import CONFIG_NAME, load_config

_MARKS = {"ok": "ok", "warning": "WARN", "failed": "FAIL", "off": "off"}


@click.command(epilog="Example: metrics-agent init --repo ~/code/shop")
@click.option("--force", is_flag=True, help="Replace files that exist.")
@json_option
@place_options
def init(config: str | None, repo: str | None, now: str | None, force: bool, as_json: bool) -> int:
    """Write metrics-agent.yaml and schedules.yaml, with thresholds that fit the repository."""
    from metrics_agent.onboarding.init import initialise

    agent = Agent(load_config(repo=repo, defaults_only=True), now=now)
    path = Path(config).expanduser().absolute() if config else agent.config.repo.root / CONFIG_NAME
    result = initialise(agent, path, force=force)
    for note in result.notes:
        warn(f"Warning: {note}")
    if as_json:
        print_json(result)
        return Exit.DONE
    for written in result.written:
        say(f"Wrote {written}")
    for kept in result.kept:
        say(f"Kept {kept} (--force replaces it)")
    for name, paths in result.sources.items():
        say(f"Found {name} at {', '.join(paths)}")
    for name in result.services:
        say(f"Listed {name}, as its credential is set")
    for fitted in result.fitted:
        say(
            f"The default {fitted.rule} threshold would already fire at {fitted.value:g}, "
            f"so it is set to warn above {fitted.warning:g} and be critical above {fitted.critical:g}."
        )
    say("Next: `metrics-agent doctor` checks the setup, and `metrics-agent serve` runs the schedule.")
    return Exit.DONE


@click.command(epilog="Example: metrics-agent doctor")
@json_option
@collect_option
@with_agent
def doctor(agent: Agent, as_json: bool, collect: bool) -> int:
    """Check each source and each delivery, and say how to fix what is wrong."""
    from metrics_agent.onboarding.doctor import NOT_LISTED, diagnose

    checks = diagnose(agent, collect=collect)
    if as_json:
        print_json({"checks": checks})
    else:
        unused = [check.name for check in checks if check.detail == NOT_LISTED]
        checks = [check for check in checks if check.name not in unused]
        width = max(len(check.name) for check in checks)
        for check in checks:
            say(f"{_MARKS[check.state]:<4}  {check.name:<{width}}  {check.detail}")
            for problem in check.problems:
                say(f"{'':<{width + 8}}{problem}")
        if unused:
            say(
                f"{_MARKS['off']:<4}  {'sources':<{width}}  {', '.join(unused)}: {NOT_LISTED[0].lower()}{NOT_LISTED[1:]}"
            )
    return Exit.PARTIAL if any(check.state == "failed" for check in checks) else Exit.DONE
