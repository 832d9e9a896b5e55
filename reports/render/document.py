"""Parses a report's Markdown into a few kinds of block, from which the terminal, Slack and HTML are drawn."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode


@dataclass(frozen=True)
class Span:
    """A run of text in one style."""

    text: str = ""
    bold: bool = False
    italic: bool = False
    code: bool = False
    href: str | None = None


Line = list[Span]


@dataclass(frozen=True)
class Text:
    """A heading, paragraph or quote. A paragraph that is wholly in italics is a `note`, and is shown as small print."""

    kind: Literal["heading", "paragraph", "note", "quote"]
    spans: Line
    level: int = 0


@dataclass(frozen=True)
class Item:
    """A list item. `below` is the list nested in it."""

    spans: Line
    below: "Bullets | None"


@dataclass(frozen=True)
class Bullets:
    items: list[Item]
    numbered: bool
    kind: Literal["list"] = "list"

    def lines(self, depth: int = 0) -> Iterator[tuple[int, str, Line]]:
        """Yield each item, nested ones included, with its depth and its bullet or number."""
        for position, item in enumerate(self.items, start=1):
            yield depth, f"{position}." if self.numbered else "•", item.spans
            if item.below:
                yield from item.below.lines(depth + 1)


@dataclass(frozen=True)
class Table:
    header: list[Line]
    rows: list[list[Line]]
    # For each column, whether it is aligned right.
    right: list[bool]
    kind: Literal["table"] = "table"

    @property
    def is_pairs(self) -> bool:
        """Tell whether it has two columns. Those are shown as labels and values, without a header."""
        return len(self.header) == 2


Block = Text | Bullets | Table


def parse(markdown: str) -> list[Block]:
    tokens = MarkdownIt("commonmark", {"html": False}).enable("table").parse(markdown)
    return [block for node in SyntaxTreeNode(tokens).children if (block := _block(node))]


def text_of(line: Line) -> str:
    return "".join(span.text for span in line)


def title_of(blocks: list[Block]) -> str:
    """Return the text of the first heading or paragraph."""
    return next((text_of(block.spans) for block in blocks if isinstance(block, Text)), "")


def first_section(blocks: list[Block]) -> Text | None:
    """Return the first second-level heading."""
    return next((block for block in blocks if isinstance(block, Text) and block.level == 2), None)


def needs_no_gap(previous: Block, block: Block) -> bool:
    """Tell whether the terminal draws the two blocks without an empty line between them."""
    return previous.kind == "heading" or (previous.kind, block.kind) in (("paragraph", "list"), ("note", "note"))


def _block(node: SyntaxTreeNode) -> Block | None:
    if node.type in ("bullet_list", "ordered_list"):
        return _bullets(node)
    if node.type == "table":
        return _table(node)
    if node.type in ("fence", "code_block"):
        return Text("paragraph", [Span(node.content.rstrip(), code=True)])
    if not (spans := _line(node)):
        return None
    if node.type == "heading":
        return Text("heading", spans, int(node.tag[1]))
    if node.type == "blockquote":
        return Text("quote", spans)
    return Text("note" if all(span.italic for span in spans) else "paragraph", spans)


def _bullets(node: SyntaxTreeNode) -> Bullets:
    items = []
    for item in node.children:
        nested = [child for child in item.children if child.type.endswith("_list")]
        spans = [span for child in item.children if child not in nested for span in _line(child)]
        items.append(Item(spans, _bullets(nested[0]) if nested else None))
    return Bullets(items, numbered=node.type == "ordered_list")


def _table(node: SyntaxTreeNode) -> Table | None:
    header, *rows = (row for section in node.children for row in section.children)
    if not rows:
        return None
    return Table(
        header=[_line(cell) for cell in header.children],
        rows=[[_line(cell) for cell in row.children] for row in rows],
        right=["right" in str(cell.attrs.get("style")) for cell in header.children],
    )


def _line(node: SyntaxTreeNode) -> Line:
    return [span for span in _spans(node, Span()) if span.text]


def _spans(node: SyntaxTreeNode, style: Span) -> Iterator[Span]:
    match node.type:
        case "text" | "code_inline":
            yield replace(style, text=node.content, code=node.type == "code_inline")
        case "softbreak":
            yield replace(style, text=" ")
        case "hardbreak":
            yield Span("\n", italic=style.italic)
        case "strong":
            style = replace(style, bold=True)
        case "em":
            style = replace(style, italic=True)
        case "link":
            style = replace(style, href=str(node.attrs["href"]))
    for child in node.children:
        yield from _spans(child, style)
