"""Stores the agents' titles of sessions while `telemetry.titles` is on, and removes them when it is turned off."""

from collections.abc import Sequence

from collectors.agent_logs.parsing.rows import Title
from collectors.registry import AGENT_LOGS
from metrics_agent.config.loading import Config
from metrics_agent.warehouse.connection import Connection, scripts_beside
from metrics_agent.warehouse.database import Warehouse
from metrics_agent.warehouse.loading import stage

sql = scripts_beside(__file__)


def has_setting_changed(db: Connection, config: Config) -> bool:
    """Return whether `telemetry.titles` differs from what the stored sessions were read with."""
    row = db.stored_row("FROM derivations WHERE name = 'titles'")
    return (row is not None) != config.settings.telemetry.titles


def follow_setting(warehouse: Warehouse, config: Config) -> bool:
    """Delete the titles if they were turned off, or have their files read again if on. Return whether either happened."""
    with warehouse.read() as db:
        if not has_setting_changed(db, config):
            return False
    with warehouse.write() as db:
        db.run("DELETE FROM session_titles;\nDELETE FROM derivations WHERE name = 'titles'")
        if config.settings.telemetry.titles:
            db.execute("INSERT INTO derivations VALUES ('titles', 'on')")
            # No parser has version 0, so these files count as read by an older one.
            sources = [log.name for log in AGENT_LOGS if log.records_titles]
            db.execute("UPDATE file_cursors SET signature = '0:0' WHERE source IN $sources", sources=sources)
    if not config.settings.telemetry.titles:
        warehouse.back_up()  # the last one holds the titles
    return True


def store_titles(db: Connection, runtime: str, titles: Sequence[Title]) -> None:
    """Store each session's last title. One that a person chose is replaced only by another such."""
    latest = {(title.session_id, title.is_chosen): title for title in titles}
    stage(db, "staged", list(latest.values()))
    db.run(sql("merge_titles"), runtime=runtime)
