"""The SQL files beside this module."""

from functools import cache
from pathlib import Path


@cache
def sql(name: str) -> str:
    return (Path(__file__).parent / "sql" / f"{name}.sql").read_text()
