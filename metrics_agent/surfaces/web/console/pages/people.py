"""Who spent what, and one person's spend."""

from metrics_agent.errors import NotFoundError
from metrics_agent.metrics.spend.people import session_people
from metrics_agent.metrics.spend.selection import Selection
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.surfaces.web.console.page import Arguments, Page, PageData, Variables
from metrics_agent.surfaces.web.console.spending import UNKNOWN, spend_list, spend_sources, spend_summary

_DAYS = 30


def _people(pages: PageData, arguments: Arguments) -> Variables:
    selection = Selection(pages.window(arguments), arguments.get("profile"))
    with pages.agent.dataset(needs=SESSION_SOURCES) as data:
        return spend_summary(data, selection, "person") | {
            "people": spend_list(pages, data, selection, "person"),
            "authors": data.require(session_people),
            "sources": spend_sources(data, selection.window),
        }


def _person(pages: PageData, arguments: Arguments) -> Variables:
    name = arguments.get("name", "")
    person = None if name == UNKNOWN else name
    selection = Selection(pages.window(arguments), arguments.get("profile"), only={"person": person})
    with pages.agent.dataset(needs=SESSION_SOURCES) as data:
        authors = data.require(session_people)
        if person is not None and not data.db.value(
            "SELECT count(*) FROM session_people WHERE person = $name", name=name
        ):
            raise NotFoundError(
                f"No session is known to be by {name!r}. `metrics-agent spend --by person` lists the people."
            )
        lists = {f"{key}s": spend_list(pages, data, selection, key) for key in ("project", "model", "session")}
        about = {"name": name, "author": authors.get(name), "sources": spend_sources(data, selection.window)}
        return spend_summary(data, selection, "model") | lists | about


PAGES = (
    Page("/console/people", "people", _people, days=_DAYS, takes=("profile",)),
    Page("/console/people/{name:text}", "person", _person, days=_DAYS, takes=("profile",)),
)
