"""What a swarm of coding agents got done, what is stuck and what it cost.

import metrics_agent
agent = metrics_agent.open("metrics-agent.yaml")
agent.report("weekly")
agent.query("SELECT * FROM issues")
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from metrics_agent.errors import ConfigError, MetricsError

if TYPE_CHECKING:
    from datetime import datetime
    from os import PathLike

    from metrics_agent.agent import Agent
    from reports.model.report import Report

__version__ = "0.2.0"
__all__ = ["Agent", "ConfigError", "MetricsError", "Report", "open"]


def open(
    config: str | PathLike[str] | None = None,
    *,
    repo: str | PathLike[str] | None = None,
    now: datetime | str | None = None,
) -> Agent:
    """Load the configuration. The arguments mean what `--config`, `--repo` and `--now` mean."""
    from metrics_agent.own_packages import import_own_packages

    import_own_packages()
    from metrics_agent.agent import Agent
    from metrics_agent.config.loading import load_config

    return Agent(load_config(config, repo), now=now)


def __getattr__(name: str) -> Any:
    # Imported on demand, so that `import metrics_agent` costs nothing.
    if name not in ("Agent", "Report"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from metrics_agent.own_packages import import_own_packages

    import_own_packages()
    from metrics_agent.agent import Agent
    from reports.model.report import Report

    return Agent if name == "Agent" else Report
