"""Spend by one or two keys, which a visitor can narrow to one model, project, branch, person or agent."""

from metrics_agent.metrics.spend.breakdown import KEYS, TIME_KEYS
from metrics_agent.metrics.spend.plans import plan_spend
from metrics_agent.metrics.spend.selection import Selection
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.surfaces.web.console.page import Arguments, Page, PageData, Variables
from metrics_agent.surfaces.web.console.spending import (
    NARROWING_KEYS,
    UNKNOWN,
    spend_list,
    spend_sources,
    spend_summary,
)
from metrics_agent.views.spend import SPEND, spend_window


def _spend(pages: PageData, arguments: Arguments) -> Variables:
    named: Arguments = {name: arguments[name] for name in ("when", "month") if name in arguments}
    SPEND.checked(named, pages.agent)
    narrowed = {key: arguments[key] for key in NARROWING_KEYS if key in arguments}
    keys = list(arguments.get("by") or ["day"])
    ends = [arguments.get(name) for name in ("days", "since", "until")]
    layers = (key for key in (*keys, *NARROWING_KEYS) if key not in (*TIME_KEYS, "session", *narrowed))
    with pages.agent.dataset(needs=SESSION_SOURCES) as data:
        # A window that was picked wins over a day or month that the address names.
        window = spend_window(data, keys, None if any(ends) else next(iter(named.values()), None), *ends)
        only = {key: None if value == UNKNOWN else value for key, value in narrowed.items()}
        selection = Selection(window, arguments.get("profile"), only=only)
        return spend_summary(data, selection, next(layers, "model")) | {
            "spend": spend_list(pages, data, selection, *keys),
            "by": keys,
            "all_keys": KEYS,
            "narrowed": narrowed,
            "within": named | narrowed,
            "plans": plan_spend(data, window),
            "chosen_window": window,
            "sources": spend_sources(data, window),
        }


PAGES = (Page("/console/spend", "spend", _spend, SPEND, takes=("since", *NARROWING_KEYS)),)
