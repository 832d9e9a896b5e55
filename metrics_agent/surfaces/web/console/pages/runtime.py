"""What the runtime has cut from requests."""

from metrics_agent.surfaces.web.console.lists import Column, Listing
from metrics_agent.surfaces.web.console.page import USUAL_DAYS, Arguments, Page, PageData, Variables
from metrics_agent.views.stats import RUNTIME_USE

_HITS = (Column("name", "Name"), Column("count", "Requests", "number"), Column("percent", "Share", "number"))
_REASONS = (Column("name", "Reason"), *_HITS[1:])
_INTENTS = (
    Column("intent", "Intent"),
    Column("requests", "Requests", "number"),
    Column("usd_saved_percent", "Cost saved", "number"),
    Column("tools_sent_percent", "Tools sent", "number", is_minor=True),
    Column("tools_missed_percent", "Tools missed", "number", is_minor=True),
)
# Only users' copies of the released template show this list.
_TUNING = (
    Column("intent", "Intent"),
    Column("requests", "Requests", "number"),
    Column("tool_accuracy", "Tool accuracy", "number"),
    Column("stability", "Stability", "number", is_minor=True),
    Column("pressure", "Over budget", "number", is_minor=True),
    Column("tool_share", "Tools sent", "number", is_minor=True),
    Column("token_budget", "Token budget", "number", is_minor=True),
)
_HIT_ROWS = 10


def _runtime(pages: PageData, arguments: Arguments) -> Variables:
    shown = pages.ask(RUNTIME_USE, arguments)
    hits = {key: Listing(_HITS, shown["result"][key], _HIT_ROWS) for key in ("methods", "rules")}
    intents = shown["result"]["tuning"]
    return (
        shown
        | hits
        | {
            "unchanged": Listing(_REASONS, shown["result"]["unchanged"], _HIT_ROWS),
            "intents": Listing(_INTENTS, intents),
            "tuning": Listing(_TUNING, intents),
        }
    )


PAGES = (Page("/console/runtime", "runtime", _runtime, RUNTIME_USE, USUAL_DAYS),)
