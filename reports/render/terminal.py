"""Draws a document in the terminal."""

from rich import box
from rich.console import Console
from rich.style import Style
from rich.table import Table as Grid
from rich.text import Text as Styled

from reports.render.document import Block, Bullets, Line, Table, Text, needs_no_gap, parse

_STYLES = {"heading": "bold", "paragraph": "", "note": "dim", "quote": "yellow"}
_MAX_WIDTH = 120
# In a pipe or a file no line is wrapped, so that it can be searched.
_UNWRAPPED_WIDTH = 100_000


def open_console(*, stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    console.width = min(console.width, _MAX_WIDTH) if console.is_terminal else _UNWRAPPED_WIDTH
    return console


def draw(markdown: str) -> str:
    """Return Markdown as text for stdout: styled and wrapped if that is a terminal."""
    return _drawn(markdown, open_console())


def height(markdown: str, width: int) -> int:
    """Count the lines that Markdown takes in a terminal of this width."""
    console = Console(width=width, markup=False, emoji=False, highlight=False, color_system=None)
    return len(_drawn(markdown, console).splitlines())


def _drawn(markdown: str, console: Console) -> str:
    with console.capture() as captured:
        previous: Block | None = None
        for block in parse(markdown):
            if previous and not needs_no_gap(previous, block):
                console.print()
            console.print(_renderable(block))
            previous = block
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def _renderable(block: Block) -> Styled | Grid:
    if isinstance(block, Text):
        return _styled(block.spans, "bold underline" if block.level > 1 else _STYLES[block.kind])
    return _bullets(block) if isinstance(block, Bullets) else _table(block)


def _styled(line: Line, style: str = "") -> Styled:
    parts = (
        (span.text, Style(color="cyan" if span.code else None, bold=span.bold or None, link=span.href)) for span in line
    )
    return Styled.assemble(*parts, style=style)


def _bullets(block: Bullets) -> Grid:
    listing = Grid.grid()
    for depth, marker, line in block.lines():
        item = Grid.grid(padding=(0, 1))
        item.add_column(no_wrap=True)
        item.add_column(overflow="fold")
        item.add_row(" " * (2 + 3 * depth) + marker, _styled(line))
        listing.add_row(item)
    return listing


def _table(block: Table) -> Grid:
    grid = Grid(box=None if block.is_pairs else box.SIMPLE_HEAD, show_header=not block.is_pairs, show_edge=False)
    for heading, right in zip(block.header, block.right, strict=True):
        grid.add_column(_styled(heading), justify="right" if right else "left", overflow="fold")
    for row in block.rows:
        grid.add_row(*map(_styled, row))
    return grid
