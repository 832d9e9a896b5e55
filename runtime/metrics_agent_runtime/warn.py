"""Logs each kind of trouble once, so that a fault in every request cannot flood the log."""

import logging

logger = logging.getLogger("metrics_agent_runtime")


class Warnings:
    def __init__(self) -> None:
        self._first: dict[str, object] = {}

    def once(self, kind: str, message: str) -> None:
        mark = object()
        if self._first.setdefault(kind, mark) is mark:
            logger.warning("metrics-agent-runtime %s", message)
