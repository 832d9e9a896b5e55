"""Reads the names of Codex's threads, which it keeps in one file beside the rollouts."""

from typing import Any

from collectors.agent_logs.parsing.rows import Rows
from collectors.agent_logs.parsing.titles import title_rows
from collectors.common import jsonl

INDEX = "session_index.jsonl"


class IndexParser:
    def __init__(self, path: str, state: Any) -> None:
        self.rows = Rows()

    def feed(self, line: bytes) -> None:
        record = jsonl.parse_object(line)
        self.rows.titles += title_rows(record.get("id"), record.get("thread_name"))

    def take(self) -> tuple[Rows, Any]:
        rows, self.rows = self.rows, Rows()
        return rows, None
