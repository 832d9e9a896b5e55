"""Whose each session is. A subagent has the person of the session that started it."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from metrics_agent.config.people import listed_person
from metrics_agent.fleet.identity import stored_identity
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.roots import session_roots
from metrics_agent.metrics.spend.session_ids import SessionKey
from metrics_agent.warehouse.connection import scripts_beside

sql = scripts_beside(__file__)

# A home folder with forward slashes, and its user: Linux, macOS, Windows, and each of Windows and WSL seen from the other.
HOME = (
    r"(?i)^(?:(?://\?/)?[a-z]:|(?:/mnt|/cygdrive)?/[a-z]|//(?:\?/unc/)?wsl[^/]*/[^/]+|/var|/usr|/export|/System/Volumes/Data)?"
    r"/(?:home/|users/)([^/]+)"
)
# Accounts that images, runners and sandboxes come with.
_GENERIC_USER = re.compile(
    r"root|admin|administrator|user|default|public|shared|guest|runner|runneradmin|ubuntu|debian|centos|fedora|ec2-user"
    r"|azureuser|opc|pi|vagrant|vscode|node|codespaces?|gitpod|coder|devcontainer|dev|developer|docker|app|appuser|jovyan"
    r"|ci|build|builder|jenkins|circleci|travis|gitlab-runner|buildkite-agent|agent|sandbox|claude|codex|hermes",
    re.IGNORECASE,
)
# Authors that name a program, not whoever ran it.
_GENERIC_AUTHOR = re.compile(
    r".*\[bot\]|claude(?: code)?|codex|copilot|cursor(?: agent)?|gemini(?: cli)?|amp|droid|opencode|github.actions|your name",
    re.IGNORECASE,
)


class Clues(NamedTuple):
    """What some sessions show of their person."""

    machine_id: str | None
    # Its `export.name`, or else the id if it is another machine.
    machine: str | None
    user: str | None
    author: str | None

    @property
    def personal_user(self) -> str | None:
        return None if self.user is None or _GENERIC_USER.fullmatch(self.user) else self.user.lower()

    @property
    def personal_author(self) -> str | None:
        name = self.author
        return None if name is None or _GENERIC_AUTHOR.fullmatch(name) or _GENERIC_USER.fullmatch(name) else name


class People:
    """Names the person behind each set of clues, given how many sessions have each set, and the `people:` setting."""

    def __init__(self, sessions: Mapping[Clues, int], listed: Mapping[str, Sequence[str]]) -> None:
        self.listed = listed
        authors: dict[Clues, Counter[str]] = defaultdict(Counter)
        for clues, count in sessions.items():
            if clues.personal_user and clues.personal_author:
                authors[clues._replace(author=None)][clues.personal_author] += count
        # Sessions also amend and rebase colleagues' commits, so a home folder has one author: its most frequent.
        self.usual_authors = {home: max(sorted(counts), key=counts.__getitem__) for home, counts in authors.items()}
        self._owners: dict[str, set[str | None]] = defaultdict(set)
        for home, author in self.usual_authors.items():
            self._owners[author].add(self.name(home))

    def name(self, clues: Clues) -> str | None:
        if user := clues.personal_user:
            author = self.usual_authors.get(clues._replace(author=None))
            return self._first_listed(user, clues.machine, clues.machine_id, author) or user
        if listed := self._first_listed(clues.author, clues.machine, clues.machine_id, clues.user):
            return listed
        # Someone who also works in a container is known there by their commits.
        owners = self._owners.get(clues.author or "", set())
        return next(iter(owners)) if len(owners) == 1 else clues.personal_author or clues.machine or clues.user

    def _first_listed(self, *names: str | None) -> str | None:
        return next((person for name in names if name and (person := listed_person(self.listed, name))), None)


def session_people(data: Dataset, *among: SessionKey) -> dict[str, str]:
    """Create `session_people`: each `runtime` and `session_id`, with its `person` or null.

    Return the usual commit author of each person who is known only by a user name. If sessions are given, the table
    may hold only their families.
    """
    db, settings = data.db, data.config.settings
    data.require(session_roots, *among)
    db.execute(sql("person_clues"), home=HOME)
    own = stored_identity(db)
    rows = db.rows(
        "SELECT clue, machine_id, machine_name, user_name, author, count(*) AS n FROM person_clues GROUP BY ALL"
    )
    clues = [
        Clues(row["machine_id"], row["machine_name"] or row["machine_id"], row["user_name"], row["author"])
        if row["machine_id"]
        else Clues(own.id if own else None, settings.export.name, row["user_name"], row["author"])
        for row in rows
    ]
    # A user name speaks for itself. An author or the `people:` setting is judged by what all sessions show.
    if among and (settings.people or not all(each.personal_user or not each.personal_author for each in clues)):
        return session_people(data)
    people = People({each: row["n"] for each, row in zip(clues, rows, strict=True)}, settings.people)
    db.execute(
        """CREATE OR REPLACE TEMP TABLE session_people AS
           SELECT runtime, session_id, person
           FROM person_clues JOIN (SELECT unnest($clues::VARCHAR[]) AS clue, unnest($people::VARCHAR[]) AS person) USING (clue)""",
        clues=[row["clue"] for row in rows],
        people=[people.name(each) for each in clues],
    )
    authors: dict[str, set[str]] = defaultdict(set)
    for home, author in people.usual_authors.items():
        if (name := people.name(home)) and name not in settings.people and name != author.lower():
            authors[name].add(author)
    return {name: ", ".join(sorted(found)) for name, found in authors.items()}
