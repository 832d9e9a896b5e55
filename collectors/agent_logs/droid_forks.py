"""Finds what a fork of a Factory Droid session has copied from its origin."""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import chain, takewhile
from pathlib import Path
from typing import NamedTuple

from collectors.agent_logs.parsing.fields import time_of
from collectors.agent_logs.parsing.spreading import Tokens
from collectors.common import jsonl, values
from collectors.common.reading import Problems

_SESSION_ID = re.compile(r"[\w-]{1,100}")
# A fork's prompts are about twice its origin's average. With this many times fewer replies, it cannot have used as much.
_FAR_FEWER = 4


class _Message(NamedTuple):
    id: str | None
    at: datetime


def origin_of(transcript: Path, parent: object) -> Path | None:
    """Return the transcript of the session that `parent` names. It may be in another project's folder."""
    if not (isinstance(parent, str) and _SESSION_ID.fullmatch(parent)):
        return None
    folders = (transcript.parent, transcript.parent.parent)
    found = chain.from_iterable(folder.glob(f"{inside}{parent}.jsonl") for inside in ("", "*/") for folder in folders)
    return next((path for path in found if path.name != transcript.name), None)


def copied_until(transcript: Path, origin: Path | None) -> datetime | None:
    """Return the time of the last message that the transcript has copied. A copy keeps its id or its time."""
    if origin is None:
        return None
    known = {key for message in _messages(origin) for key in (message.id, message.at) if key}
    copies = takewhile(lambda message: message.id in known or message.at in known, _messages(transcript))
    return max((message.at for message in copies), default=None)


def inherited(tokens: Tokens, of_origin: Tokens, own_replies: int, copied_replies: int) -> Tokens:
    """Return the part of a fork's totals that its own replies cannot have used. Droid does not mark it."""
    if copied_replies and not own_replies:
        return tokens
    holds_origin = not any(of_origin.beyond(tokens)) and own_replies * _FAR_FEWER <= copied_replies
    return of_origin if copied_replies and holds_origin else Tokens()


def _messages(transcript: Path) -> Iterator[_Message]:
    for _, record in jsonl.read_file(transcript, str(transcript), Problems()):
        if record.get("type") == "message" and (moment := time_of(record.get("timestamp"))):
            yield _Message(values.text(record.get("id")), moment)
