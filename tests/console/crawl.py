"""Follows the console's links over HTTP, and lists what is wrong with the pages that they lead to."""

import html
import os
import re
import shlex
from urllib.parse import parse_qsl, unquote, urldefrag, urljoin, urlsplit

import click

from metrics_agent.metrics.search import things
from metrics_agent.surfaces.cli.commands import cli
from metrics_agent.surfaces.web.console.addresses import Addresses
from metrics_agent.surfaces.web.console.scope import Scope

# With this variable, every page that a link leads to is fetched. The demo then takes minutes.
FOLLOWS_ALL = bool(os.environ.get("METRICS_AGENT_TEST_EVERY_LINK"))
_LINK = re.compile(r'<a\s[^>]*?href="([^"]*)"[^>]*>(.*?)</a>', re.DOTALL)
_CARD = re.compile(r'<(section|article|form) class="card[^>]*>(?:\s*<div class="head">.*?</div>)?(.*?)</\1>', re.DOTALL)
_URL = Addresses(Scope(), "/", {})
_SCOPE = ("days", "since", "until", "profile")


def route_of(address):
    """Returns the path, with the name of the one thing that it shows as `*`."""
    return re.sub(r"^(/console/(?:reports/)?[^/]+)/.+", r"\1/*", urlsplit(address).path)


def query_of(address):
    return dict(parse_qsl(urlsplit(address).query))


def options_of(address):
    return frozenset(query_of(address)).difference(_SCOPE)


class Crawl:
    """Checks every link of every page that it fetches: it keeps the window and the profile, and leads somewhere.

    It fetches one page of each route. Links to further tasks, sessions, commits, pull requests, agents, people and days
    are looked up in the warehouse, which is far cheaper. Of those that are not found there, it fetches one for each
    pair of routes that they lead from and to. `with_options`, it also tries each option of each route once: a list's
    order, its next page, its CSV, a filter. `has` names the sources that no page may call missing.
    """

    def __init__(self, client, agent, start, *, has, with_options=False):
        self.client, self.agent, self.has, self.with_options = client, agent, set(has), with_options or FOLLOWS_ALL
        self.faults, self.by_route, self.commands = [], {}, set()
        # The page on which each link was first seen, until it is followed or found in the warehouse.
        self._unchecked, self._seen, self._tried = {start: ""}, {start}, set()
        while self._unchecked:
            links, self._unchecked = self._unchecked, {}
            stored = self._stored_among(links)
            for target, source in links.items():
                if (kind := self._kind(target, source, target in stored)) not in self._tried:
                    self._tried.add(kind)
                    self._visit(target, source)
        self.faults += [f"{line}: {error}" for line in sorted(self.commands) if (error := usage_error(line))]

    def _kind(self, target, source, is_stored):
        """Returns what links have in common, of which one is enough to follow."""
        # Each day leads to the one before, without end. An option is tried once on each route.
        if FOLLOWS_ALL and not options_of(target) and (is_stored or route_of(target) != "/console/days/*"):
            return urlsplit(target).path
        is_doubtful = route_of(target).endswith("*") and not is_stored and not options_of(target)
        return route_of(target), options_of(target), route_of(source) if is_doubtful else None

    def _stored_among(self, links):
        """Returns the links whose thing is in the warehouse, and is of the kind that their route shows."""
        names = {link: unquote(urlsplit(link).path.split("/", 3)[-1]) for link in links if route_of(link).endswith("*")}
        with self.agent.dataset() as data:
            found = [*things.identify(data, [*names.values(), *(f"#{name}" for name in names.values())]).values()]
            found += [thing for named in (things.agents, things.people, things.days) for thing in named(data).values()]
        paths = {urlsplit(_URL.of(thing.kind, thing.id)).path for thing in found}
        return {link for link in names if urlsplit(link).path in paths}

    def _visit(self, address, source):
        reply = self.client.get(address, follow_redirects=True)
        if reply.status_code != 200:
            cause = re.sub(r"<[^>]*>|\s+", " ", reply.text.rpartition("<main")[2])[:300]
            self.faults.append(f"{address}, from {source}: {reply.status_code} {cause}")
        elif "attachment" not in reply.headers.get("Content-Disposition", ""):
            page = re.sub(r"<style>.*?</style>", "", reply.text, flags=re.DOTALL)
            self.by_route.setdefault(route_of(address), address)
            self.faults += [f"{address}: {fault}" for fault in self._gaps(page)]
            self.commands |= set(map(html.unescape, re.findall(r"<code>(metrics-agent [^<]*)</code>", page)))
            for href, text in _LINK.findall(page):
                target = urldefrag(urljoin(address, html.unescape(href))).url
                if re.match(r"/(console/|\?|$)", target):
                    self._meet(address, target, text)

    def _gaps(self, page):
        cards = [body for _, body in _CARD.findall(page)]
        if not cards or not all(re.sub(r"<[^>]*>", "", body).strip() for body in cards):
            yield "it is empty, or has an empty panel, and gives no reason"
        missing = set(re.findall(r'data-missing="(\w+)"', page))
        if "Nothing to show yet" in page and not missing:
            yield "it has nothing to show, and names no source"
        yield from (f"it says that {source} is missing" for source in missing & self.has)

    def _meet(self, address, target, text):
        here, there = query_of(address), query_of(target)
        if "next" in there:  # the sign-in leads back to it
            there = query_of(there["next"])
        # A link may choose another window, such as a day's, or say that it drops the profile.
        if here.keys() & {"days", "since"} and not there.keys() & {"days", "since"}:
            self.faults.append(f"{route_of(address)}: the link to {route_of(target)} loses the window")
        if "profile" in here and "profile" not in there and "all profiles" not in text.lower():
            self.faults.append(f"{route_of(address)}: the link to {route_of(target)} loses the profile")
        is_same_page = urlsplit(target).path == urlsplit(address).path
        # Options are tried one at a time, and in the first window: their combinations have no end.
        if is_same_page and (options_of(address) or any(here.get(name) != there.get(name) for name in _SCOPE)):
            return
        if target not in self._seen and (self.with_options or not options_of(target)):
            self._seen.add(target)
            self._unchecked[target] = address


def usage_error(line):
    """Returns what the command line would refuse in a printed command, or that it names no repository."""
    name, *arguments = shlex.split(line)[1:]
    try:
        given = cli.get_command(click.Context(cli), name).make_context(name, arguments).params
    except click.UsageError as error:
        return error.format_message()
    return (
        None if given.get("repo") or given.get("config") or name in ("demo", "statusline") else "it names no repository"
    )
