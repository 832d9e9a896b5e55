"""Adapters for agent frameworks. Each module imports its own framework, and this one imports none."""

from metrics_agent_runtime.frameworks.agent_runtime import session

__all__ = ["session"]
