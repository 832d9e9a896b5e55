"""Follows the console's links over HTTP, and lists what is wrong with the pages that they lead to."""

import html
import os
import re
import shlex
from collections import deque
from urllib.parse import parse_qsl, urldefrag, urljoin, urlsplit

import click

from metrics_agent.surfaces.cli.commands import cli

# With this variable, no link is passed over. The demo then takes minutes.
FOLLOWS_ALL = bool(os.environ.get("METRICS_AGENT_TEST_EVERY_LINK"))
_LINK = re.compile(r'<a\s[^>]*?href="([^"]*)"[^>]*>(.*?)</a>', re.DOTALL)
_CARD = re.compile(r'<(section|article) class="card[^>]*>(?:\s*<div class="head">.*?</div>)?(.*?)</\1>', re.DOTALL)
_SCOPE = ("days", "since", "until", "profile")


def route_of(address):
    """Returns the path, with the name of the one thing that it shows as `*`."""
    return re.sub(r"^(/console/(?:reports/)?[^/]+)/.+", r"\1/*", urlsplit(address).path)


def query_of(address):
    return dict(parse_qsl(urlsplit(address).query))


def options_of(address):
    return frozenset(query_of(address)).difference(_SCOPE)


class Crawl:
    """Every link of every page that is fetched is checked for its window and profile. Not every one is followed.

    Followed are: all links of the first page; and from there on, for each route, the first link to each other route,
    and the first link with each option (a list's sorting, its next page, its CSV, a filter).
    """

    def __init__(self, client, start, *, has):
        """`has` names the sources that no page may call missing."""
        self.client, self.has = client, set(has)
        self.faults, self.fetched, self.by_route, self.commands = [], set(), {}, set()
        self._taken, self._waiting = set(), deque([(start, "")])
        self._start, self._queued = start, {start}
        while self._waiting:
            self._visit(*self._waiting.popleft())
        self.faults += [f"{line}: {error}" for line in sorted(self.commands) if (error := usage_error(line))]

    def _visit(self, address, source):
        reply = self.client.get(address, follow_redirects=True)
        self.fetched.add(address)
        if reply.status_code != 200:
            cause = re.sub(r"<[^>]*>|\s+", " ", reply.text.rpartition("<main")[2])[:300]
            self.faults.append(f"{address}, from {source}: {reply.status_code} {cause}")
        elif "attachment" not in reply.headers.get("Content-Disposition", ""):
            page = re.sub(r"<style>.*?</style>", "", reply.text, flags=re.DOTALL)
            self.by_route.setdefault(route_of(address), address)
            self.faults += [f"{address}: {fault}" for fault in self._gaps(page)]
            self.commands |= set(map(html.unescape, re.findall(r"<code>(metrics-agent [^<]*)</code>", page)))
            for href, text in _LINK.findall(page):
                if (target := urldefrag(urljoin(address, html.unescape(href))).url).startswith(
                    ("/console", "/?")
                ) or target == "/":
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
        # A link may choose another window, such as a day's, or say that it drops the profile.
        if here.keys() & {"days", "since"} and not there.keys() & {"days", "since"}:
            self.faults.append(f"{route_of(address)}: the link to {route_of(target)} loses the window")
        if "profile" in here and "profile" not in there and "all profiles" not in text.lower():
            self.faults.append(f"{route_of(address)}: the link to {route_of(target)} loses the profile")
        is_same_page = urlsplit(target).path == urlsplit(address).path
        # Options are tried one at a time, and in the first window: their combinations have no end.
        if is_same_page and (options_of(address) or any(here.get(name) != there.get(name) for name in _SCOPE)):
            return
        if target not in self._queued and self._is_wanted(address, target):
            self._queued.add(target)
            self._waiting.append((target, address))

    def _is_wanted(self, address, target):
        if FOLLOWS_ALL:
            kind = (urlsplit(target).path, options_of(target))
        else:
            names_one = route_of(target).endswith("*") and not options_of(target)
            kind = (route_of(address) if names_one else None, route_of(target), options_of(target))
        is_new = kind not in self._taken
        self._taken.add(kind)
        return is_new or address == self._start


def usage_error(line):
    """Returns what the command line would refuse in a printed command, or that it names no repository."""
    name, *arguments = shlex.split(line)[1:]
    try:
        given = cli.get_command(click.Context(cli), name).make_context(name, arguments).params
    except click.UsageError as error:
        return error.format_message()
    return None if given["repo"] or given["config"] or name in ("demo", "statusline") else "it names no repository"
