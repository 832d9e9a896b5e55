"""The ledger of a window, or of one task."""

from msgspec import structs

from metrics_agent.ledger.attribution import attribute
from metrics_agent.ledger.story import Story, find_task, keep_only, story
from metrics_agent.ledger.summary import summarise
from metrics_agent.periods import Window
from metrics_agent.telemetry.view import TelemetryView
from reports.ledger_model import Ledger


def ledger_of_window(view: TelemetryView, window: Window, profile: str | None, limit: int) -> Ledger:
    """Leaves `entries` in the session, unless no source covers the window."""
    if not view.covers(window):
        return Ledger()
    attribute(view.session, view.config, window, view.now, profile)
    return summarise(view.session, view.config, limit)


def ledger_of_task(
    view: TelemetryView, typed_id: str, window: Window, profile: str | None, limit: int, *, is_whole: bool
) -> tuple[Ledger, Story, Window]:
    """With `is_whole`, the window begins with the task."""
    session, config = view.session, view.config
    task_id, life = find_task(session, config, typed_id, view.now)
    if is_whole:
        window = Window(min(life.start, window.end), window.end)
    attribute(session, config, window, view.now, profile)
    keep_only(session, task_id)
    shares = dict.fromkeys(("attributed_percent", "attributed_percent_in_repository", "outside_usd"))
    found = structs.replace(summarise(session, config, limit), **shares) if view.covers(window) else Ledger()
    return found, story(session, config, task_id, view.now, limit), window
