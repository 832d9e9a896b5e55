"""The `people:` setting: which user names, commit authors and machines are one person."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

Listed = Mapping[str, Sequence[str]]


def listed_person(people: Listed, name: str) -> str | None:
    """Return the person who has this user name, author or machine, in any case.

    A name that is written out wins over a glob, and a glob over the person's own name. Of two globs, the first wins.
    """
    name = _folded(name)
    entries = [(_folded(entry), person) for person, own in people.items() for entry in own]
    found = [person for entry, person in entries if entry == name]
    found += [person for entry, person in entries if fnmatchcase(name, entry)]
    found += [person for person in people if _folded(person) == name]
    return found[0] if found else None


def check_people(person: str, entries: Sequence[str], earlier: Listed) -> str | None:
    """Return what is wrong with one person's entries, worded to follow its key, or None."""
    if not person.strip():
        return "has a person without a name. Write it like `Ann Lee: [ann]`."
    if not entries:
        return 'lists nothing. Give user names, commit authors or machines, as in [ann, "laptop-*"].'
    for other, theirs in earlier.items():
        if _folded(other) == _folded(person):
            return f"is given twice, once as {other}. Merge the two."
        for entry, taken in ((entry, taken) for entry in entries for taken in theirs if _overlap(entry, taken)):
            return f"has {entry!r}, which overlaps with {taken!r} of {other}. A name can be only one person's: narrow or remove one."
    return next(filter(None, map(_entry_problem, entries)), None)


def _entry_problem(entry: str) -> str | None:
    if re.match(r"[/~]|[A-Za-z]:[/\\]", entry):
        return f"has the folder {entry!r}. Give only the user's name, as in `ann` for /home/ann."
    if re.search(r"@[\w-]+\.\w", entry):
        return f"has {entry!r}. Give the author's name alone: e-mail addresses are not stored."
    if re.search(r"[,;]", entry) and not re.fullmatch(r"[A-Z][^,;]*, [A-Z][^,;]*", entry):  # as in "Lee, Ann"
        return f"has several names in {entry!r}. Put them in brackets, with commas between: [ann, bob]."
    return None


def _overlap(one: str, other: str) -> bool:
    one, other = _folded(one), _folded(other)
    return one == other or fnmatchcase(one, other) or fnmatchcase(other, one)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()
