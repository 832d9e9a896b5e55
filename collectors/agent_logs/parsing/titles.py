"""Reads the titles that agents give their sessions. They come from prompts, so no reader keeps one in its cursor."""

from collectors.agent_logs.parsing.rows import Title
from collectors.common import values

_LONGEST = 200


def title_rows(session_id: object, text: object, *, is_chosen: bool = False) -> list[Title]:
    """Return the row for a recorded title, on one line, or no row if there is none."""
    session, title = values.text(session_id), " ".join((values.text_with_urls(text) or "").split())
    return [Title(session_id=session, title=title[:_LONGEST], is_chosen=is_chosen)] if session and title else []
