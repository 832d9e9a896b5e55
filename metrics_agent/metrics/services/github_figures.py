"""Adds pull requests to a period's figures. GitHub's figures replace the tracker's where GitHub knows better."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from msgspec import structs

from metrics_agent.config.loading import Config
from metrics_agent.config.repository import Repository
from metrics_agent.metrics.agents.names import configured_name
from metrics_agent.metrics.arithmetic import known_sum
from metrics_agent.metrics.figures import Figures
from metrics_agent.metrics.services.git import with_landings
from metrics_agent.metrics.services.github import PullActivity, on_github, open_pulls, pull_activity, reworked_pulls
from metrics_agent.metrics.tasks.outcomes import Outcomes
from metrics_agent.metrics.tasks.swarm import MAX_NAMED_TASKS
from metrics_agent.periods import MINUTES_PER_DAY
from reports.model.parts import Task
from reports.model.report import AgentMetrics
from reports.model.services import PullRequests


def with_pull_requests(figures: Figures) -> Figures:
    """Return the figures with their pull requests added, or with what git says of merges if GitHub is off."""
    data, config, window = figures.data, figures.data.config, figures.period.window
    if not on_github(config):
        return figures if on_github(config.group or config) else with_landings(figures)
    repos = counted_repos(figures)
    now, before, day = (
        pull_activity(data, repos, each) for each in (window, window.previous(config.zone), figures.last_day)
    )
    section = _open_in_all(figures.parts.values()) if figures.parts else open_pulls(data)
    section.flow, section.previous, section.by_author = now.flow, before.flow, now.makers
    if now.flow.reviewed:
        section.reworked = reworked_pulls(data, repos, window)
    return replace(
        figures,
        outcomes=_merged(figures.outcomes, now, config),
        previous=_merged(figures.previous, before, config),
        named=replace(figures.named, reworked=section.reworked) if now.flow.reviewed else figures.named,
        pull_requests=section,
        pulls_last_24h=day.flow,
    )


def counted_repos(figures: Figures) -> list[Repository]:
    """Return the repositories whose pull requests count. Of several, those are the ones whose own figures are known."""
    if not figures.parts:
        return [part.repo for part in on_github(figures.data.config)]
    return [part.data.config.repo for part in figures.parts.values() if part.outcomes.throughput.prs_merged is not None]


def _merged(outcomes: Outcomes, github: PullActivity, config: Config) -> Outcomes:
    """Merge GitHub's figures into the tracker's. Where people reviewed pull requests, their reviews replace the labels."""
    flow, quality = github.flow, outcomes.quality
    throughput = structs.replace(
        outcomes.throughput, prs_created=flow.created, prs_merged=flow.merged, issues_closed=github.issues_closed
    )
    # The best basis first. Without links to issues or tasks, the tracker's lead time beats the time to merge.
    choices = (
        ("merged_pr", flow.cycle_time),
        ("closed_task", throughput.lead_time),
        ("pr_opened", flow.time_to_merge),
    )
    for basis, times in choices:
        if times.mean_minutes is not None:
            days = round(times.mean_minutes / MINUTES_PER_DAY, 4)
            throughput = structs.replace(throughput, cycle_time=times, cycle_time_basis=basis, avg_cycle_time_days=days)
            break
    if flow.reviewed:
        quality = structs.replace(
            quality,
            reviewed=flow.reviewed,
            passed_first_review=flow.passed_first_review,
            first_pass_review_rate=flow.first_pass_review_rate,
            avg_review_iterations=flow.avg_review_iterations,
        )
    return Outcomes(throughput, quality, [_with_pass_rate(agent, github, config) for agent in outcomes.agents])


def _with_pass_rate(agent: AgentMetrics, github: PullActivity, config: Config) -> AgentMetrics:
    by_name = {
        configured_name(maker.name, config.settings.agents) or maker.name: maker
        for maker in github.makers
        if maker.kind == "agent"
    }
    for flow in (github.by_task_agent.get(agent.agent_type), by_name.get(agent.agent_type)):
        if flow and flow.reviewed:
            return structs.replace(agent, review_pass_rate=flow.first_pass_review_rate, tasks_reviewed=flow.reviewed)
    return agent


def _open_in_all(repositories: Iterable[Figures]) -> PullRequests:
    """Add up the repositories' open pull requests, each as of its own last collection."""
    parts = [figures.pull_requests for figures in repositories if figures.pull_requests]
    section = PullRequests(
        open=known_sum(part.open for part in parts),
        waiting_for_review=known_sum(part.waiting_for_review for part in parts),
        waiting=_oldest(pull for part in parts for pull in part.waiting),
        failing=_oldest(pull for part in parts for pull in part.failing),
    )
    if section.open is not None:
        section.ci = dict(sorted(sum((Counter(part.ci) for part in parts), Counter[str]()).items()))
    return section


def _oldest(pulls: Iterable[Task]) -> list[Task]:
    return sorted(pulls, key=lambda pull: -(pull.age_hours or 0))[:MAX_NAMED_TASKS]
