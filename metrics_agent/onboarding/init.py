"""Writes a first configuration that fits the repository, or adds newly found sources to the one that exists."""

import json
import re
from pathlib import Path

from msgspec import Struct, structs

from collectors.registry import SERVICES
from metrics_agent.agent import Agent
from metrics_agent.alerts.tuning import thresholds_above
from metrics_agent.config import loading
from metrics_agent.config.loading import SCHEDULE_NAME, Config
from metrics_agent.config.model import AlertRule, AlertSettings
from metrics_agent.errors import MetricsError, NoDataError
from metrics_agent.onboarding.discovery import discover_budget_file, discover_logs
from metrics_agent.onboarding.source_lines import add_sources, source_line
from reports.delivery.files import write_atomically
from reports.model.report import Alert

# Room to grow before a fitted threshold fires.
_HEADROOM = 1.25


class FittedThreshold(Struct):
    rule: str
    value: float
    warning: float
    critical: float


class InitResult(Struct):
    written: list[str]
    kept: list[str]
    fitted: list[FittedThreshold]
    notes: list[str]
    sources: dict[str, list[str]]
    services: list[str]
    # The existing files to which `sources` were added.
    updated: list[str]


def initialise(agent: Agent, config_file: Path, *, force: bool) -> InitResult:
    """Write the two configuration files. Unless `force` is set, one that exists only gains newly found sources."""
    result = InitResult([], [], [], [], {}, [], [])
    schedule_file = config_file.with_name(SCHEDULE_NAME)
    is_new = loading.existing_yaml(config_file) is None and not _has_run_jobs(agent)
    had_monthly = agent.config.schedule.jobs.monthly.enabled
    for path in (config_file, schedule_file):
        if (existing := loading.existing_yaml(path)) and not force:
            if path == config_file:
                _add_new_sources(existing, result)
            (result.updated if path == config_file and result.sources else result.kept).append(str(existing))
            continue
        text = _config_text(agent, path, result) if path == config_file else _default_schedule(is_new or had_monthly)
        try:
            write_atomically(path, text)
        except OSError as error:
            raise MetricsError(f"Cannot write {path}: {error.strerror}. Choose another place with --config.") from error
        result.written.append(str(path))
    return result


def _has_run_jobs(agent: Agent) -> bool:
    with agent.warehouse.read() as db:
        return bool(db.value("SELECT EXISTS (FROM job_runs)"))


def _add_new_sources(path: Path, result: InitResult) -> None:
    try:
        result.sources = add_sources(path, discover_logs())
    except MetricsError as error:
        result.notes.append(f"No source was added. {error}")


def _default_schedule(with_monthly: bool) -> str:
    """Return the shipped schedule. An installation that has run without the monthly job gets it switched off."""
    packaged = Path(loading.__file__).with_name(SCHEDULE_NAME)
    in_checkout = packaged.parents[2] / SCHEDULE_NAME
    text = (packaged if packaged.exists() else in_checkout).read_text()
    return text if with_monthly else re.sub(r"(monthly: \{.*)\}", r"\1, enabled: false}", text)


def _fit(alert: Alert, rule: AlertRule) -> FittedThreshold:
    return FittedThreshold(alert.rule, alert.value, *thresholds_above(alert.rule, rule, alert.value, _HEADROOM))


def _firing(agent: Agent, notes: list[str]) -> dict[str, Alert]:
    try:
        reports = [agent.report("daily"), agent.report("weekly", collect=False)]
    except NoDataError:
        if not discover_logs():
            notes.append(f"There is no BEADS data in {agent.config.repo.root}, and no agent's logs were found.")
        return {}
    except MetricsError as error:
        notes.append(str(error))
        return {}
    notes += [f"{source.name}: {source.detail}" for source in reports[0].sources if source.state in ("stale", "failed")]
    alerts = sorted((alert for report in reports for alert in report.firing), key=lambda alert: alert.value)
    return {alert.rule: alert for alert in alerts}


def _source_lines(config: Config, result: InitResult) -> list[str]:
    result.sources = discover_logs()
    lines = ["", "# A source is off until it is listed. All are only read, and no prompt or reply is kept.", "sources:"]
    lines += [f"  {source_line(name, paths)}" for name, paths in result.sources.items()]
    suggestions = {service.name: service.suggest(config.repo) for service in SERVICES if service.suggest}
    for name, (example, credentials, is_ready) in suggestions.items():
        lines.append(f"  {'' if is_ready else '# '}{name}: {example}  # needs {credentials}")
        if is_ready:
            result.services.append(name)
    if budget_file := discover_budget_file():
        return [*lines, f"budget_file: {json.dumps(budget_file, ensure_ascii=False)}"]
    return [*lines, "# budgets:", "#   global: {monthly_usd: 1000}"]


def _config_text(agent: Agent, path: Path, result: InitResult) -> str:
    config, firing = agent.config, _firing(agent, result.notes)
    lines = [
        "# Every setting is optional. docs/configuration.md in the metrics-agent repository lists them all.",
        f"timezone: {config.zone.key}",
    ]
    if config.repo.root != path.parent.resolve():
        lines += ["repos:", f"  - path: {json.dumps(str(config.repo.root), ensure_ascii=False)}"]
    lines += _source_lines(config, result)
    lines += ["", "# Set SLACK_BOT_TOKEN or SLACK_WEBHOOK_URL in the environment to post reports.", "slack:"]
    lines += [
        f'  channel: "{config.settings.slack.channel}"  # for a bot token; a webhook has its own channel',
        "",
        "# A rule fires when its figure is above a threshold.",
        "alerts:",
    ]
    for name, rule in structs.asdict(AlertSettings()).items():
        if not isinstance(rule, AlertRule):
            continue
        values = {key: value for key, value in structs.asdict(rule).items() if key != "enabled"}
        if alert := firing.get(name):
            fitted = _fit(alert, rule)
            result.fitted.append(fitted)
            values |= {"warning": fitted.warning, "critical": fitted.critical}
            lines.append(
                f"  # Fitted to this repository, which stood at {alert.value:g}. The defaults are {rule.warning:g} and {rule.critical:g}."
            )
        lines.append(f"  {name}: {{{', '.join(f'{key}: {value}' for key, value in values.items())}}}")
    return "\n".join(lines) + "\n"
