"""A view's or a report's Markdown on a page: whatever it names is a link, and each table can be downloaded."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from urllib.parse import parse_qsl, urlsplit

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.search import things
from metrics_agent.metrics.search.things import Thing
from metrics_agent.surfaces.web.console.addresses import Addresses
from metrics_agent.views import tables
from reports.render.document import Block, Bullets, Item, Line, Span, Table, Text, text_of

# Where running text may name something. Each group's name is a key of `Document.named`.
_MENTION = re.compile(
    r"""(?P<day>\b\d{4}-\d\d-\d\d\b(?!\ \d\d:|[-\w]))                  # but not the date of a time
    | (?<=\ ·\ )(?P<person>[^·]+?)(?=\ ·\ \d{4}-)                      # in a session's name, before its start
    | (?:(?<=\()|(?<=\(P\d,\ )|(?<=claimed\ by\ ))                     # in the notes on a task
      (?!P\d,)(?P<agent>[^\s(),]+)(?=[,)])
    | (?P<id>(?<![\w\#])(?=[\w.:@/-]*[-\d\#])[\w\#][\w.:\#@/-]*\w)     # a word with a digit or a hyphen
    """,
    re.VERBOSE,
)
# A cell under one of these headings is a name.
_NAME_COLUMNS = {"Agent": "agent", "Person": "person"}


@dataclass(frozen=True, eq=False)
class Document:
    """As a page's variable, it reaches the template as blocks whose links carry the window and the profile."""

    blocks: list[Block]
    # What the text names: for each of id, day, agent and person, the things by how they are written.
    named: Mapping[str, Mapping[str, Thing]]
    # The console's public address, with which a report's own links begin.
    public_url: str | None = None
    # The ids of the alerts that its lists may show, by their messages.
    alerts: Mapping[str, str] = field(default_factory=dict)

    def shown(self, name: str, url: Addresses) -> list[Block]:
        blocks: list[Block] = []
        for place, block in enumerate(self.blocks):
            linked = _with_spans(block, lambda span, column: list(self._linked(span, column, url)))
            if isinstance(linked, Bullets):
                linked = replace(linked, items=[self._linked_alert(item, url) for item in linked.items])
            blocks.append(linked)
            if isinstance(block, Table) and not block.is_pairs:
                blocks.append(Text("note", [Span("CSV of this table", href=url.here(csv=f"table-{place}"))]))
        return blocks

    def tables(self) -> dict[str, tables.Table]:
        """Return each table as it is shown, by its name in the address."""
        return {
            f"table-{place}": tables.Table(
                list(map(text_of, block.header)), [list(map(text_of, row)) for row in block.rows]
            )
            for place, block in enumerate(self.blocks)
            if isinstance(block, Table)
        }

    def _linked(self, span: Span, column: str | None, url: Addresses) -> Iterator[Span]:
        """Yield the span in pieces, with a link on each that names something."""
        at = 0
        for kind, start, end in _mentions(span, column):
            text = span.text[start:end]
            thing = self.named.get(kind, {}).get(text) or self.named["id"].get(text)
            if thing := thing or (self.named.get("agent", {}).get(text) if span.code else None):
                yield replace(span, text=span.text[at:start], code=False)
                yield replace(span, text=text, href=url.of(thing.kind, thing.id, thing.repository))
                at = end
        if rest := span.text[at:]:
            yield replace(span, text=rest, href=self._own_address(span.href, url))

    def _linked_alert(self, item: Item, url: Addresses) -> Item:
        """Return the item as a link to the alert that it shows, if any. What else it names keeps its own link."""
        text = text_of(item.spans)
        if not (message := max((each for each in self.alerts if each in text), key=len, default=None)):
            return item
        address = url.alert(self.alerts[message])
        return replace(item, spans=[replace(span, href=span.href or address) for span in item.spans])

    def _own_address(self, href: str | None, url: Addresses) -> str | None:
        """Return a link to the console's public address as one within the console."""
        if not (href and self.public_url and href.startswith(root := self.public_url.rstrip("/") + "/")):
            return href
        parts = urlsplit("/" + href.removeprefix(root))
        return url.page(parts.path, **dict(parse_qsl(parts.query)))


def document_of(data: Dataset, blocks: list[Block]) -> Document:
    """Look up what the blocks name. A kind of name that they do not have is not looked up."""
    texts: dict[str, set[str]] = {"id": set(), "day": set(), "agent": set(), "person": set()}

    def note_mentions(span: Span, column: str | None) -> Line:
        for kind, start, end in _mentions(span, column):
            for each in {kind, "id", "agent" if span.code else "id"}:
                texts[each].add(span.text[start:end])
        return [span]

    for block in blocks:
        _with_spans(block, note_mentions)
    # Where a session has no person, its task or branch stands in that place of its name.
    if texts["person"] and not things.may_be_a_person(data, *texts["person"]):
        texts["person"].clear()
    lookups = {"day": things.days, "agent": things.agents, "person": things.people}
    named = {kind: lookup(data) for kind, lookup in lookups.items() if texts[kind]}
    return Document(blocks, named | {"id": things.identify(data, texts["id"])}, data.config.settings.public_url)


def _mentions(span: Span, column: str | None) -> list[tuple[str, int, int]]:
    """Return the kind, start and end of each part of the span that may name something."""
    if span.code or column in _NAME_COLUMNS:
        return [(_NAME_COLUMNS.get(column or "", "id"), 0, len(span.text))]
    return [] if span.href else [(str(found.lastgroup), *found.span()) for found in _MENTION.finditer(span.text)]


def _with_spans(block: Block, change: Callable[[Span, str | None], Line]) -> Block:
    """Return the block with each span replaced. `change` also gets the heading of the span's column."""

    def line(spans: Line, column: str | None = None) -> Line:
        return [piece for span in spans for piece in change(span, column) if piece.text]

    def bullets(listed: Bullets) -> Bullets:
        items = [Item(line(item.spans), item.below and bullets(item.below)) for item in listed.items]
        return replace(listed, items=items)

    if isinstance(block, Table):
        headings = list(map(text_of, block.header))
        return replace(block, rows=[list(map(line, row, headings)) for row in block.rows])
    return bullets(block) if isinstance(block, Bullets) else replace(block, spans=line(block.spans))
