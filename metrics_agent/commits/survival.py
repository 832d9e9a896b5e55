"""Counts agents' lines that landed, and those still on the default branch two weeks later, into `line_survival`."""

from datetime import datetime

from metrics_agent.warehouse.connection import Connection, scripts_beside

sql = scripts_beside(__file__)

SURVIVAL_DAYS = 14


def is_due(db: Connection, now: datetime) -> bool:
    """Return whether the two weeks have ended for lines that can be counted here and have not been."""
    return bool(db.value(sql("survival_due"), now=now, days=SURVIVAL_DAYS))


def refresh(db: Connection, now: datetime) -> None:
    """Count again for the sessions whose edits are here. Other machines' counts stay."""
    if db.value("SELECT count(*) FROM local_sessions"):
        db.run(sql("count_survival"), now=now, days=SURVIVAL_DAYS)
