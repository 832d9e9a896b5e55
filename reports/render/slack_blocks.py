"""Turns a report into Block Kit messages that stay inside Slack's limits. Outside text stays text."""

import json
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from reports.model.report import Report
from reports.render import document
from reports.render.document import Block, Bullets, Line, Span, Table
from reports.render.renderer import Renderer

Message = dict[str, Any]
SlackBlock = dict[str, Any]

HEADER_CHARACTERS = 150
SECTION_CHARACTERS = 3000
FIELD_CHARACTERS = 2000
FIELDS_PER_SECTION = 10
BLOCKS_PER_MESSAGE = 50
# Undocumented: about 13,000 characters over all blocks fails with msg_blocks_too_long.
MESSAGE_CHARACTERS = 11_000
_INLINE_LIST_LIMIT = 3
# mrkdwn has no way to escape its own marks, so they are replaced by characters that look alike.
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "`": "ˋ", "*": "∗"})
_OPENING_MARK = re.compile(r"(?<![^\W_])([_~])(?=\S(?:.*\S)?\1(?![^\W_]))")


def messages(
    report: Report, renderer: Renderer, *, can_thread: bool, link: str | None, is_asked: bool = False
) -> list[Message]:
    """Return the digest, followed by the replies for its thread.

    With neither a thread nor a link to the full report, a daily digest names the command that shows the rest. If
    someone asked for it in Slack, the rest follows in the same message.
    """
    parsed = document.parse(renderer.slack_digest(report))
    title = document.title_of(parsed)
    digest = _blocks(parsed)
    replies: list[list[SlackBlock]] = []
    if can_thread:
        replies = list(_pages(_blocks(document.parse(renderer.slack_details(report)))))
    elif not link and not report.is_one_page and (is_asked or report.period != "daily"):
        digest += [{"type": "divider"}, *_blocks(document.parse(renderer.slack_details(report, _INLINE_LIST_LIMIT)))]
    pointers = [_from_span(Span("Full report", href=link))] if link else []
    pointers += ["Details in the thread"] if replies else []
    first, *cut = _pages(digest) or [[]]
    if report.is_one_page and not pointers:
        pointers.append(f"`{report.full_command}` has the rest.")
    if cut:
        pointers.append(f"Cut to fit. `metrics-agent report {report.period} --full` shows all of it.")
    if report.period == "daily" and not is_asked:
        pointers = pointers or ["`report --full`"]
        # The digest's own small print shares its line with the pointers.
        if first and first[-1]["type"] == "context":
            pointers.insert(0, first.pop()["elements"][0]["text"])
    if pointers:
        first.append(_context(" · ".join(pointers)))
    return [
        {"text": _clip(_escape(f"{title}: {_opening(report, parsed)}"), SECTION_CHARACTERS), "blocks": first},
        *({"text": _clip(_escape(f"{title}: details"), SECTION_CHARACTERS), "blocks": page} for page in replies),
    ]


def _opening(report: Report, parsed: list[Block]) -> str:
    """Return the sentence below a daily digest's heading, or else the report's summary."""
    for block in parsed[1:2]:
        if report.period == "daily" and block.kind == "paragraph":
            return document.text_of(block.spans).partition("\n")[0]
    return report.as_shown().summary


def markdown_messages(markdown: str, fallback: str) -> list[Message]:
    """Split Markdown into as many messages as it needs, at least one. `fallback` is the notification's plain text."""
    text = _clip(_escape(fallback), SECTION_CHARACTERS)
    return [{"text": text, "blocks": page} for page in _pages(_blocks(document.parse(markdown)))] or [{"text": text}]


def blocks_of(parsed: list[Block]) -> list[SlackBlock]:
    """Convert part of a document, for a caller that adds blocks of its own."""
    return _blocks(parsed)


def pages_of(blocks: list[SlackBlock]) -> list[list[SlackBlock]]:
    """Split blocks into the fewest messages that hold them."""
    return _pages(blocks)


def _blocks(parsed: list[Block]) -> list[SlackBlock]:
    """Convert a document to Slack blocks. Neighbouring text shares a section, as Slack puts wide gaps between blocks."""
    pieces = [piece for block in parsed for piece in _pieces(block)]
    blocks: list[SlackBlock] = []
    for is_text, group in groupby(pieces, key=lambda piece: isinstance(piece, str)):
        run = list(group)
        blocks += (
            _sections([str(line) for line in run])
            if is_text
            else [piece for piece in run if isinstance(piece, dict) and piece]
        )
    return blocks


def _pieces(block: Block) -> Iterator[str | SlackBlock]:
    """Convert one block to lines of mrkdwn and whole Slack blocks. An empty Slack block ends the current section."""
    if isinstance(block, Bullets):
        yield from (f"{'    ' * depth}{marker} {_from_line(line)}" for depth, marker, line in block.lines())
    elif isinstance(block, Table):
        yield from _fields(block) if block.is_pairs else _table_lines(block)
    elif block.kind == "heading" and block.level == 1:
        text = _clip(_escape(document.text_of(block.spans)), HEADER_CHARACTERS)
        yield {"type": "header", "text": {"type": "plain_text", "text": text, "emoji": False}}
    elif block.kind == "heading":
        yield {}
        yield f"*{_escape(document.text_of(block.spans))}*"
    elif block.kind == "note":
        yield _context(_from_line(block.spans))
    else:
        yield from (("⚠️ " if block.kind == "quote" else "") + _from_line(block.spans)).split("\n")


def _fields(table: Table) -> Iterator[SlackBlock]:
    fields = [_mrkdwn(f"*{_from_line(label)}*\n{_from_line(value)}", FIELD_CHARACTERS) for label, value in table.rows]
    # Ten full fields are allowed in a section, but are more than a message holds.
    for group in _groups(fields, FIELDS_PER_SECTION):
        yield {"type": "section", "fields": group}


def _table_lines(table: Table) -> Iterator[str]:
    # Slack has no pipe tables, and a code block wraps into nonsense on a phone.
    for name, *cells in table.rows:
        pairs = zip(table.header[1:], cells, strict=True)
        shown = [
            f"{_from_line(heading).lower()} {_from_line(cell)}" for heading, cell in pairs if _from_line(cell) != "–"
        ]
        yield f"• {_from_line(name)}: {' · '.join(shown)}"


def _sections(lines: list[str]) -> list[SlackBlock]:
    texts: list[str] = []
    for line in lines:
        if texts and len(texts[-1]) + 1 + len(line) <= SECTION_CHARACTERS:
            texts[-1] += "\n" + line
        else:
            texts.append(line)
    # Without `expand`, Slack may fold a section's last lines behind "see more".
    return [
        {"type": "section", "text": _mrkdwn(text, SECTION_CHARACTERS), "expand": True} for text in texts if text.strip()
    ]


def _pages(blocks: list[SlackBlock]) -> list[list[SlackBlock]]:
    """Split blocks into messages, leaving room in each for one closing line."""
    return _groups(blocks, BLOCKS_PER_MESSAGE - 1)


def _groups(items: list[SlackBlock], limit: int) -> list[list[SlackBlock]]:
    """Split items into groups of at most `limit`, each small enough for one message."""
    groups: list[list[SlackBlock]] = []
    used = 0
    for item in items:
        size = len(json.dumps(item, ensure_ascii=False))
        if not groups or used + size > MESSAGE_CHARACTERS or len(groups[-1]) == limit:
            groups.append([])
            used = 0
        groups[-1].append(item)
        used += size
    return groups


def _context(text: str) -> SlackBlock:
    return {"type": "context", "elements": [_mrkdwn(text, FIELD_CHARACTERS)]}


def _mrkdwn(text: str, limit: int) -> SlackBlock:
    # Without `verbatim`, Slack turns a bare @channel or #name into a mention.
    return {"type": "mrkdwn", "text": _clip(text, limit), "verbatim": True}


def _escape(text: str) -> str:
    return text.translate(_ESCAPES)


def _from_line(line: Line) -> str:
    return "".join(map(_from_span, line))


def _from_span(span: Span) -> str:
    text = _escape(span.text)
    if span.href:
        return f"<{_escape(span.href).replace('|', '%7C')}|{text}>"
    if span.code:
        return f"`{text}`"
    text = _OPENING_MARK.sub(lambda mark: "ˍ" if mark[1] == "_" else "∼", text)
    return f"*{text}*" if span.bold and text == text.strip() else text


def _clip(escaped: str, limit: int) -> str:
    """Shorten escaped text without cutting an entity such as `&amp;` in half."""
    if len(escaped) <= limit:
        return escaped
    kept = escaped[: limit - 1]
    if "&" in kept[-4:] and not kept.endswith(";"):
        kept = kept[: kept.rindex("&")]
    return kept + "…"
