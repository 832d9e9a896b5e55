"""Reads the manual, and tells a name's definition from a mention of it."""

import os
import re
from dataclasses import dataclass

import msgspec

from tests.support.needs import ROOT


def read_pages():
    """By their path from docs/."""
    paths = [ROOT / "README.md", ROOT / "runtime/README.md", *(ROOT / "docs").rglob("*.md")]
    return {os.path.relpath(path, ROOT / "docs"): path.read_text() for path in paths}


def without_examples(text):
    return re.sub(r"```.*?```", "", text, flags=re.DOTALL)


def sections(text):
    """The text under each heading, by the anchor that GitHub gives it."""
    _, *parts = re.split(r"^#+ (.*)\n", without_examples(text), flags=re.MULTILINE)
    anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in parts[::2]]
    return dict(zip(anchors, parts[1::2], strict=True))


def code(text):
    return re.findall(r"`([^`]+)`", text)


def names(text):
    return {name for span in code(text) for name in re.findall(r"[\w-]+", span)}


@dataclass(frozen=True)
class Entry:
    """A table's row, which is about its first cell, or a paragraph, which is about all that it names."""

    text: str
    subject: str
    is_row: bool


def entries(pages, place):
    page, _, anchor = place.partition("#")
    found = []
    for block in sections(pages[page])[anchor].split("\n\n"):
        if block.strip().startswith("|"):
            found += [Entry(row, re.split(r"(?<!\\)\|", row)[1], True) for row in block.strip().splitlines()]
        else:
            found.append(Entry(" ".join(block.split()), block, False))
    return found


def undefined_keys(pages, model, homes):
    """The keys of `model`, at any depth, that their own part of the manual does not define.

    A key is defined by a row or a paragraph about the key that holds it, in the section of that key. `homes` gives a
    model other places: "page#anchor" for the first column of that section's tables, which replaces that rule, or
    "page#anchor words" for the row or paragraph there that holds those words. A heading defines a top-level key.
    """
    _, definitions = msgspec.json.schema_components([model])
    defined = {name: set() for name in definitions}

    def visit(name, holder, around):
        own, has_table = [], any(" " not in home for home in homes.get(name, []))
        for home in homes.get(name, []):
            place, _, words = home.partition(" ")
            own += (section := entries(pages, place))
            for entry in section:
                if words and words in entry.text:
                    defined[name] |= names(entry.text)
                elif not words and entry.is_row:
                    defined[name] |= {re.match(r"\w*", span)[0] for span in code(entry.subject)}
        for entry in [] if has_table else around + own:
            # A row such as `sources.NAME.paths` lists what NAME stands for.
            if holder in names(entry.text if ".NAME." in entry.subject else entry.subject):
                defined[name] |= names(entry.text)
        for key, shape in definitions[name].get("properties", {}).items():
            for inner in re.findall(r"#/\$defs/(\w+)", str(shape)):
                visit(inner, key, own or around)

    visit(model.__name__, None, [])
    for page in {home.partition("#")[0] for home in homes[model.__name__]}:
        defined[model.__name__] |= names(" ".join(re.findall(r"^#+ .*", pages[page], re.MULTILINE)))
    return sorted(
        f"{name}.{key}"
        for name, shape in definitions.items()
        for key in shape.get("properties", {})
        if key not in defined[name]
    )


def broken_links(pages):
    broken = []
    for page, text in pages.items():
        prose = re.sub(r"`[^`]*`", "", without_examples(text))
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose):
            path, _, anchor = link.partition("#")
            file = (ROOT / "docs" / page).parent / path if path else ROOT / "docs" / page
            target = pages.get(os.path.relpath(file, ROOT / "docs"), "")
            if not file.exists() or (anchor and anchor not in sections(target)):
                broken.append(f"{page}: {link}")
    return broken
