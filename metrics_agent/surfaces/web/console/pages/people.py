"""Who spent what, one person's spend, and the way from a commit's author to that person."""

from metrics_agent.config.people import listed_person
from metrics_agent.errors import NotFoundError
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.search import things
from metrics_agent.metrics.spend.people import session_people
from metrics_agent.metrics.spend.selection import Selection
from metrics_agent.periods import Window
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.surfaces.web.console import work
from metrics_agent.surfaces.web.console.page import Arguments, Page, PageData, Variables
from metrics_agent.surfaces.web.console.spending import UNKNOWN, spend_list, spend_sources, spend_summary
from metrics_agent.views.spend import spend_window

_TAKES = ("since", "profile")


def _people(pages: PageData, arguments: Arguments) -> Variables:
    with pages.agent.dataset(needs=SESSION_SOURCES) as data:
        selection = Selection(_window(data, arguments), arguments.get("profile"))
        return spend_summary(data, selection, "person") | {
            "people": spend_list(pages, data, selection, "person"),
            "chosen_window": selection.window,
            "authors": data.require(session_people),
            "sources": spend_sources(data, selection.window),
        }


def _person(pages: PageData, arguments: Arguments) -> Variables:
    name = arguments.get("name", "")
    person = None if name == UNKNOWN else name
    with pages.agent.dataset(needs=SESSION_SOURCES) as data:
        selection = Selection(_window(data, arguments), arguments.get("profile"), only={"person": person})
        authors = data.require(session_people)
        if person is not None and not data.db.value(
            "SELECT count(*) FROM session_people WHERE person = $name", name=name
        ):
            raise NotFoundError(
                f"No session is known to be by {name!r}. `metrics-agent spend --by person` lists the people."
            )
        lists = {f"{key}s": spend_list(pages, data, selection, key) for key in ("project", "model", "session")}
        about = {"name": name, "author": authors.get(name), "sources": spend_sources(data, selection.window)}
        return spend_summary(data, selection, "model") | lists | about | {"chosen_window": selection.window}


def _author(pages: PageData, arguments: Arguments) -> Variables:
    """Lead to the one person who goes by this name in git or on GitHub. Not every author has run a session."""
    name = arguments.get("name", "")
    with work.open_dataset(pages) as data:
        people, authors = things.people(data), data.require(session_people)
        wanted = (listed_person(data.config.settings.people, name) or name).casefold()
        found = [person for person in people if person.casefold() == wanted]
        found = found or [person for person, usual in authors.items() if name in (usual, *usual.split(", "))]
        goes_to = people[found[0]] if len(found) == 1 else None
        return work.about(data) | {"name": name, "people": found, "goes_to": goes_to}


def _window(data: Dataset, arguments: Arguments) -> Window:
    """Return the window of the Spend page and its command, so that a person has the same sum in all three."""
    return spend_window(data, ["person"], None, *(arguments.get(name) for name in ("days", "since", "until")))


PAGES = (
    Page("/console/people", "people", _people, takes=_TAKES),
    Page("/console/people/{name:text}", "person", _person, takes=_TAKES),
    Page("/console/authors/{name:text}", "author", _author),
)
