"""Gives each model call of a window to at most one task. Nothing is stored, so links improve as data arrives."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import partial
from typing import Any

from metrics_agent.config.loading import Config
from metrics_agent.ledger.places import place_folders
from metrics_agent.ledger.queries import sql
from metrics_agent.ledger.sharing import VISITS, share_out
from metrics_agent.metrics.agent_names import configured_name
from metrics_agent.metrics.tracker import prepare_pull_mentions
from metrics_agent.periods import HOUR, Window
from metrics_agent.warehouse.session import Session

# Where a task was closed by a command that no transcript shows, its agent may still be tidying up for this long.
UNSEEN_CLOSE_GRACE = HOUR


def attribute(session: Session, config: Config, window: Window, now: datetime, profile: str | None = None) -> None:
    """Creates the temporary table `entries`, and those that it is made from. Outcomes are as of `now`."""
    values = {
        "start": window.start,
        "end": window.end,
        "now": now,
        "profile": profile,
        "unseen_close_grace": UNSEEN_CLOSE_GRACE,
    }
    if config.members:
        share_out(session, config, window, partial(_attribute_visits, values=values))
    else:
        _attribute_visits(session, config, VISITS, values)


def _attribute_visits(session: Session, config: Config, visits: str, values: dict[str, Any]) -> None:
    values = values | {"repo": config.repo.key, "github_repo": config.repo.github_key}
    # These tables are too small for DuckDB to split, so the telemetry's and the tracker's are made side by side.
    with ThreadPoolExecutor(1) as pool:
        finding = pool.submit(_find_sessions, session.beside(), config, visits, values)
        prepare_pull_mentions(session, config)
        session.execute("SET VARIABLE unseen_close_grace = $unseen_close_grace", **values)
        for step in ("tasks", "pulls"):
            session.run(sql(step), **values)
        finding.result()
    for step in ("claims", "assignees"):
        session.run(sql(step), **values)
    values["has_assignees"] = session.value("SELECT EXISTS (FROM folder_assignees)")
    for step in ("pieces", "evidence", "inheritance", "entries"):
        session.run(sql(step), **values)
    _name_agents(session, config)


def _find_sessions(session: Session, config: Config, visits: str, values: dict[str, Any]) -> None:
    session.execute(f"CREATE OR REPLACE TABLE scratch.visits AS {visits}", **values)
    session.run(sql("sessions"), **values)
    place_folders(session, config)


def _name_agents(session: Session, config: Config) -> None:
    """Profiles, cron jobs and runtimes may have aliases, as assignees do."""
    agents = config.settings.agents
    for row in session.rows("SELECT DISTINCT agent FROM entries") if agents else ():
        if (name := configured_name(row["agent"], agents)) not in (None, row["agent"]):
            session.execute("UPDATE entries SET agent = $name WHERE agent = $agent", name=name, **row)
