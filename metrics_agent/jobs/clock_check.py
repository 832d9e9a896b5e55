"""Keeps jobs from running under a wrong clock, and undoes what earlier ones did under one."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from collectors.common.values import CLOCK_SLACK
from metrics_agent.agent import Agent
from metrics_agent.ingest import wrong_clock
from metrics_agent.jobs.records import job_lock
from metrics_agent.warehouse.connection import scripts_beside
from reports.delivery import DeliveryError
from reports.delivery.files import History

sql = scripts_beside(__file__)

_HAS_MISDATED_RUNS = "SELECT count(*) FROM job_runs WHERE started_at NOT BETWEEN $earliest AND $now + INTERVAL 1 DAY"


def check_clock(agent: Agent) -> None:
    """Raise if the clock is unset or behind the warehouse. Repair the times that were stored under a wrong one."""
    with agent.warehouse.read() as db:
        needs_repair = wrong_clock.require_right(db, agent.clock())
    if needs_repair:
        with agent.warehouse.write() as db:
            wrong_clock.repair(db, agent.clock())


@contextmanager
def job_turn(agent: Agent) -> Iterator[None]:
    """Hold the jobs' lock for one job, once the clock is checked and the record of runs can be trusted."""
    with job_lock(agent):
        check_clock(agent)
        if not agent.has_fixed_now:
            _forget_early_runs(agent)
        yield


def _forget_early_runs(agent: Agent) -> None:
    """Delete the reports that were made before their slot, so that the real ones are made and sent."""
    values = {"now": agent.clock(), "slack": CLOCK_SLACK, "earliest": wrong_clock.EARLIEST}
    with agent.warehouse.read() as db:
        early = db.rows(sql("early_runs"), **values)
        if not early and not db.value(_HAS_MISDATED_RUNS, **values):
            return
    own = {(run["period"], run["period_key"]) for run in early if run["repo"] == agent.config.repo.key}
    # A folder that cannot be written is reported when the next report is delivered to it.
    with suppress(DeliveryError):
        History(agent.config.history_dir).remove(own)
    with agent.warehouse.write() as db:
        db.execute(f"CREATE OR REPLACE TEMP TABLE early_runs AS {sql('early_runs')}", **values)
        db.run(sql("forget_early_runs"), **values)
