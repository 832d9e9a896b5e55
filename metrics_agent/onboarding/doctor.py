"""Gathers `doctor`'s checks, each of which says how to fix what is wrong. It sends nothing."""

from collections.abc import Iterator

from metrics_agent.agent import Agent
from metrics_agent.digest.builder import build_report, require_data
from metrics_agent.digest.format_warnings import with_gaps
from metrics_agent.errors import MetricsError
from metrics_agent.ingest.plan import CollectRequest
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.limits import last_sample_and_use
from metrics_agent.metrics.spend.usage import assumed_prices
from metrics_agent.onboarding.checks import Check, State, fleet_checks, operation_checks
from metrics_agent.onboarding.deliveries import delivery_checks
from metrics_agent.onboarding.discovery import discover_cursor, discover_logs
from metrics_agent.onboarding.guard_checks import guard_checks
from metrics_agent.periods import DAY, HOUR, WEEK, Window, period_ending
from metrics_agent.rendering import renderer_for
from metrics_agent.slots import Slots
from metrics_agent.sources import SOURCES
from metrics_agent.warehouse.backup import made_at, way_back
from reports.model.report import Report
from reports.render import words
from reports.render.renderer import TemplateError

_SOURCE_STATES: dict[str, State] = {"ok": "ok", "stale": "warning", "failed": "failed", "off": "off"}
_WARNING_NOTES = {source.name: source.warning_notes for source in SOURCES}
# As long as the shortest window: after it, the last sample says nothing about that one.
_STATUS_LINE_SILENCE = 5 * HOUR
NOT_LISTED = "Not found here, or not listed under `sources:`."


def diagnose(agent: Agent, *, collect: bool) -> list[Check]:
    config = agent.config
    roots = ", ".join(str(part.repo.root) for part in config.parts if not part.repo.is_elsewhere) or "no checkout"
    checks = [Check("config", "ok", f"{config.file or 'No file, so the defaults apply'}; {roots}; {config.zone.key}")]
    try:
        agent.warehouse.check()
        if collect:
            agent.collect_for(CollectRequest([Window.before(agent.now(), DAY)], is_fresh=True, reuses_windows=False))
        with agent.dataset() as data:
            daily = build_report(data, period_ending("daily", Window.before(agent.now(), DAY), config.zone))
            weekly = build_report(data, period_ending("weekly", Window.before(agent.now(), WEEK), config.zone))
            counting = [*_counting(data, daily), *_status_line(data)]
    except MetricsError as error:
        return [*checks, Check("warehouse", "failed", str(error)), *guard_checks(config)]
    checks += [Check("warehouse", "ok", str(agent.warehouse.path)), _backup(agent)]
    checks += [*_sources(agent, daily), *counting, *fleet_checks(agent, daily)]
    return [
        *checks,
        *delivery_checks(agent, daily),
        *_templates(agent, daily, weekly),
        _schedule(agent),
        *operation_checks(agent),
        *guard_checks(config),
    ]


def _backup(agent: Agent) -> Check:
    backup = agent.warehouse.backup
    if failure := backup.failure():
        return Check("backup", "warning", failure)
    if earlier := backup.earlier_histories():
        detail = "These backups hold history that the warehouse lacks. Return to one, or delete them."
        return Check("backup", "warning", detail, tuple(map(way_back, earlier)))
    if not backup.exists():
        return Check("backup", "off", f"None yet. The next collection makes one in {backup.folder}.")
    return Check(
        "backup", "ok", f"{backup.path}, of {made_at(backup.path).astimezone(agent.config.zone):%Y-%m-%d %H:%M}"
    )


def _sources(agent: Agent, report: Report) -> Iterator[Check]:
    unlisted = discover_logs()
    own = [
        (f"{source.name} of {row.name}", source)
        for row in report.repositories
        for source in row.sources
        if source.state != "off" or source.name == "beads"
    ]
    per_repository = {source.name for _, source in own}
    for name, source in own + [(source.name, source) for source in report.sources if source.name not in per_repository]:
        if source.state == "off" and source.name in unlisted and not source.detail:
            source.detail = f"Found at {unlisted[source.name][0]}. To use it, run `metrics-agent init`, or list it under `sources:`."
        state = (
            "warning"
            if source.state == "ok"
            and (source.problems or any(note in (source.detail or "") for note in _WARNING_NOTES[source.name]))
            else _SOURCE_STATES[source.state]
        )
        detail = source.detail or NOT_LISTED
        if source.state == "ok" and source.newest_at:
            detail += f" Newest record: {source.newest_at.astimezone(agent.config.zone):%Y-%m-%d %H:%M}."
        yield Check(name, state, detail, tuple(source.problems))
    if folder := discover_cursor():
        yield Check("cursor", "off", f"Found at {folder}. Cursor records no tokens, so its spend cannot be counted.")
    if all(source.state != "failed" for source in report.sources):
        try:
            require_data(report, agent.config)
        except MetricsError as error:
            yield Check("data", "failed", str(error))


def _counting(data: Dataset, report: Report) -> Iterator[Check]:
    """Check that the agents' records are read whole and priced, over all their history."""
    for source in with_gaps(data, report.sources, since=None):
        if source.gaps:
            advice = "Its figures may be wrong. If the agent was updated, its format may have changed: upgrade metrics-agent."
            yield Check(f"{source.name} usage", "warning", advice, tuple(source.gaps))
    if assumed := assumed_prices(data.db):
        named = tuple(
            f"{':'.join(filter(None, (each.model, each.service_tier, each.region)))}: {words.count(each.calls, 'call')}, "
            f"taken as {words.dollars(each.cost_usd)}"
            for each in assumed
        )
        yield Check(
            "prices", "warning", "No price is listed for these, so one is assumed. Add yours under `prices:`.", named
        )


def _status_line(data: Dataset) -> Iterator[Check]:
    """Check that Claude Code's status line, if it ever stored a sample, still does."""
    sampled_at, used_at = last_sample_and_use(data)
    if sampled_at is None:
        return
    detail = f"Its last sample is of {sampled_at.astimezone(data.config.zone):%Y-%m-%d %H:%M}."
    if used_at and used_at - sampled_at > _STATUS_LINE_SILENCE:
        advice = (
            f"Claude Code ran until {used_at.astimezone(data.config.zone):%Y-%m-%d %H:%M}. Check that `statusLine` in its "
            "settings.json still runs `metrics-agent statusline`. Runs with -p or an API key give no samples."
        )
        yield Check("status line", "warning", f"{detail} {advice}")
    else:
        yield Check("status line", "ok", detail)


def _templates(agent: Agent, *reports: Report) -> Iterator[Check]:
    if (folder := agent.config.templates_dir) is None:
        return
    renderer = renderer_for(agent.config)
    try:
        for report in reports:
            for render in (renderer.html, renderer.slack_digest, renderer.slack_details):
                render(report)
    except TemplateError as error:
        yield Check("templates", "failed", str(error))
    else:
        yield Check("templates", "ok", f"{words.count(len(list(folder.glob('*.j2'))), 'template')} in {folder}")


def _schedule(agent: Agent) -> Check:
    zone, jobs = agent.config.zone, agent.config.schedule.jobs
    due = [
        f"{name} {Slots(job.cron, zone).after(agent.now()).astimezone(zone):%a %Y-%m-%d %H:%M}"
        for name, job in (
            ("collect", jobs.collect),
            ("daily", jobs.daily),
            ("weekly", jobs.weekly),
            ("monthly", jobs.monthly),
            ("watch", jobs.watch),
        )
        if job.enabled
    ]
    return (
        Check("schedule", "ok", f"Next under `serve`: {', '.join(due)}.")
        if due
        else Check("schedule", "off", "Every job is disabled.")
    )
