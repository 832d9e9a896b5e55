"""What a report takes from the ledger."""

from metrics_agent.ledger import progress
from metrics_agent.ledger.attribution import attribute
from metrics_agent.ledger.books import ledger_of_window
from metrics_agent.periods import DAY, HOUR, Period, Window
from metrics_agent.reporting.needs_you import Activity
from metrics_agent.telemetry.view import TelemetryView
from reports.ledger_model import Ledger

MAX_ROWS = 20


def ledger_section(view: TelemetryView, period: Period) -> tuple[Ledger | None, Activity]:
    """None where no telemetry source is on. Activity is of the last day, and for digests only."""
    if not view.covers(period.window):
        return Ledger() if view.sources else None, Activity()
    session, config, now = view.session, view.config, period.instant
    ledger = ledger_of_window(view, period.window, None, MAX_ROWS)
    if period.kind != "daily" or not config.settings.needs_you.enabled:
        return ledger, Activity()
    recent = Window.before(now, max(DAY, config.settings.beads.stalled_after_hours * HOUR))
    if abs(recent.length - period.window.length) > HOUR:
        attribute(session, config, recent, now)
    burns = progress.burns(session, config.repo.key, now, config.settings.needs_you.spend_usd)
    return ledger, Activity(burns, progress.last_calls(session))
