"""Sends an answer's tables as Slack's table blocks, or as aligned text where those cannot be used."""

import html
import json
import re

from rich.cells import cell_len

from reports.render import document, slack_blocks
from reports.render.document import Block, Line, Table
from reports.render.slack_blocks import SECTION_CHARACTERS, Message, SlackBlock

# Slack's limits. It also allows one table in a message, and no empty cell.
_MOST_ROWS, _MOST_COLUMNS = 100, 20
# Measured as JSON, so that a table stays within both its 10,000 characters and the size of a message.
_TABLE_CHARACTERS = 9000
_CELL_CHARACTERS = 120
_WRAPPED_FROM = 30


def messages(markdown: str, fallback: str) -> list[Message]:
    """Split Markdown into messages that have at most one table each. `fallback` is the notification's text."""
    parts: list[list[SlackBlock]] = []
    text: list[Block] = []
    for block in document.parse(markdown):
        if isinstance(block, Table) and not block.is_pairs and len(block.header) <= _MOST_COLUMNS:
            for table in _table_blocks(block):
                parts.append([*slack_blocks.blocks_of(text), table])
                text = []
        else:
            text.append(block)
    # The notes after the last table need no message of their own.
    parts[-1:] = [[*(parts[-1] if parts else []), *slack_blocks.blocks_of(text)]]
    (empty,) = slack_blocks.markdown_messages("", fallback)
    return [empty | {"blocks": page} for part in parts for page in slack_blocks.pages_of(part)] or [empty]


def has_table(message: Message) -> bool:
    return any(block["type"] == "table" for block in message.get("blocks", []))


def as_text(sent: list[Message]) -> list[Message]:
    """Return the same answer with its tables as aligned text, in as few messages as will hold it."""
    if not any(map(has_table, sent)):
        return sent
    blocks = [
        piece
        for message in sent
        for block in message.get("blocks", [])
        for piece in (_aligned(block) if block["type"] == "table" else [block])
    ]
    return [sent[0] | {"blocks": page} for page in slack_blocks.pages_of(blocks)]


def _table_blocks(table: Table) -> list[SlackBlock]:
    """Return a table as one block or, if it is too long, as several that each have its header."""
    header, *rows = ([_cell(line) for line in row] for row in [table.header, *table.rows])
    settings = [
        {
            "align": "right" if is_right else "left",
            "is_wrapped": any(len(cell["text"]) > _WRAPPED_FROM for cell in cells),
        }
        for is_right, cells in zip(table.right, zip(*rows, strict=True), strict=True)
    ]
    parts = [[header]]
    for row in rows:
        size = len(json.dumps([settings, *parts[-1], row], ensure_ascii=False))
        if len(parts[-1]) == _MOST_ROWS or (size > _TABLE_CHARACTERS and len(parts[-1]) > 1):
            parts.append([header])
        parts[-1].append(row)
    return [{"type": "table", "column_settings": settings, "rows": part} for part in parts]


def _cell(line: Line) -> dict[str, str]:
    # Slack does not parse raw text. A mention is disarmed all the same, for whoever copies the cell.
    text = re.sub(r"<(?=[!@#])", "\u2039", document.text_of(line)).strip() or " "
    return {"type": "raw_text", "text": text if len(text) <= _CELL_CHARACTERS else text[: _CELL_CHARACTERS - 1] + "…"}


def _aligned(table: SlackBlock) -> list[SlackBlock]:
    rows = [[cell["text"].replace("`", "ˋ") for cell in row] for row in table["rows"]]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    texts = [""]
    for row in rows:
        cells = []
        for text, width, column in zip(row, widths, table["column_settings"], strict=True):
            gap = " " * (width - cell_len(text))
            cells.append(gap + text if column["align"] == "right" else text + gap)
        line = html.escape("  ".join(cells).rstrip()[: SECTION_CHARACTERS // 6], quote=False) + "\n"
        if len(texts[-1] + line) > SECTION_CHARACTERS - len("```\n```"):
            texts.append("")
        texts[-1] += line
    return [
        {"type": "section", "text": {"type": "mrkdwn", "text": f"```\n{text}```", "verbatim": True}, "expand": True}
        for text in texts
    ]
