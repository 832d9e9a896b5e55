"""Runs the sample swarm's last weeks on a simulated clock, collecting as `serve` would have."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path

from msgspec import structs
from platformdirs import user_cache_path

from collectors.common.reading import Reading
from collectors.common.remote import SourceRequest
from collectors.common.source import SnapshotSource
from collectors.registry import SERVICES
from metrics_agent.agent import Agent
from metrics_agent.config.loading import CONFIG_NAME, Config, load_config, machine_zone
from metrics_agent.config.model import DailySchedule, WeeklySchedule
from metrics_agent.errors import ConfigError
from metrics_agent.jobs.results import Delivery
from metrics_agent.jobs.run import Job
from metrics_agent.jobs.targets import json_target
from metrics_agent.onboarding.demo import aws, files, github, history, posthog, stripe
from metrics_agent.onboarding.demo.runtime import write_runtime_store
from metrics_agent.onboarding.demo.swarm import SampleTask, invent_tasks
from metrics_agent.onboarding.demo.telemetry import write_skill_log, write_traces
from metrics_agent.onboarding.demo.transcripts import write_transcripts
from metrics_agent.periods import DAY, HOUR, WEEK, PeriodKind, parse_time, system_clock
from metrics_agent.slots import Slots
from metrics_agent.sources import SOURCES
from reports.model.report import Report

_MARKER = "SAMPLE.txt"
_CONFIG = """\
timezone: {zone}
state_dir: ../state
repos:
  - {{path: ., name: sample-shop, github: {github}, folders: [/Users/dev*/code/shop, /home/dev*/code/shop]}}
beads: {{use_bd: false}}
sources:
  claude_code: {{paths: [../claude]}}
  otel: {{paths: [../traces.jsonl]}}
  runtime: {{paths: [../runtime.db]}}
  skill_log: {{paths: [../injection_log.csv]}}
telemetry: {{titles: true}}
budgets:
  global: {{monthly_usd: 400}}
  per_profile: {{default: {{monthly_usd: 60}}}}
agents:
  coder-agent: {{title: Coder, description: Builds features and fixes bugs.}}
  migration-agent: {{title: Migrations, description: Changes the schema and moves data.}}
"""


@dataclass(frozen=True)
class Demo:
    agent: Agent
    daily: Report
    weekly: Report
    deliveries: list[Delivery]


def run_demo(folder: Path | None, now: str | None) -> Demo:
    zone = machine_zone()
    end = system_clock() if now is None else parse_time(now, zone, "--now")
    daily_slot = Slots(DailySchedule().cron, zone).at_or_before(end)
    weekly_slot = Slots(WeeklySchedule().cron, zone).at_or_before(end)
    root = (
        _empty_sample_folder((folder or user_cache_path("metrics-agent", appauthor=False) / "demo").absolute()) / "shop"
    )
    root.mkdir()
    (root / CONFIG_NAME).write_text(_CONFIG.format(zone=zone.key, github=github.REPOSITORY))
    tasks = invent_tasks(daily_slot)

    # Written once: a report leaves out what comes after its own time.
    commits = write_transcripts(root.parent / "claude", tasks, daily_slot)
    history.create_repository(root, tasks, commits, daily_slot)
    write_traces(root.parent / "traces.jsonl", daily_slot)
    write_runtime_store(root.parent / "runtime.db", daily_slot)
    write_skill_log(root.parent / "injection_log.csv", daily_slot)
    config = load_config(root / CONFIG_NAME)

    def at(moment: datetime) -> Agent:
        files.write_tracker(root, tasks, moment)
        files.write_knowledge(root, daily_slot, moment)
        return _with_sample_services(config, tasks, moment)

    due: dict[PeriodKind, datetime] = {"daily": daily_slot, "weekly": weekly_slot}
    waits = [task.waiting_from for task in tasks if task.waiting_from]
    moments = {
        weekly_slot - WEEK - 12 * HOUR,
        weekly_slot - 12 * HOUR,
        daily_slot - WEEK,
        daily_slot - DAY,
        *waits,
        *due.values(),
    }
    results = {}
    for moment in sorted(moments):
        agent = at(moment)
        agent.collect("beads", "knowledge", "stripe")
        for kind in (kind for kind, slot in due.items() if slot == moment):
            results[kind] = Job(agent, kind, targets=lambda agent, _: [json_target(agent)]).run()
    daily, weekly = results["daily"], results["weekly"]
    assert daily.report and weekly.report
    return Demo(at(daily_slot), daily.report, weekly.report, daily.deliveries + weekly.deliveries)


def _with_sample_services(config: Config, tasks: list[SampleTask], moment: datetime) -> Agent:
    """Return an Agent whose services give invented replies, through their real parsers.

    The sample's configuration file does not list them.
    """
    services = {"github": github, "posthog": posthog, "stripe": stripe, "aws": aws}
    listed = structs.replace(config.settings.sources, **{name: module.SETTINGS for name, module in services.items()})
    readers = {name: module.read for name, module in services.items()} | {"github": partial(github.read, tasks)}
    samples = {source.name: _read_from(source, readers[source.name]) for source in SERVICES}
    return Agent(
        replace(config, settings=structs.replace(config.settings, sources=listed)),
        clock=lambda: moment,
        sources=[samples.get(source.name, source) for source in SOURCES],
    )


def _read_from(source: SnapshotSource, sample: Callable[[SourceRequest], Reading]) -> SnapshotSource:
    return structs.replace(source, read=lambda _settings, _repo, request: sample(request))


def _empty_sample_folder(folder: Path) -> Path:
    """Create or empty the demo's folder. Only a folder that the demo made is ever emptied."""
    if (folder / _MARKER).is_file():
        for name in ("shop", "state", "worktrees", "claude"):
            shutil.rmtree(folder / name, ignore_errors=True)
    elif folder.exists() and any(folder.iterdir()):
        raise ConfigError(f"--dir: {folder} is not empty. Give a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).write_text(
        "Generated by `metrics-agent demo`, which replaces it at each run. None of it is real.\n"
    )
    return folder
