"""What the parsers of transcript and trace lines share."""

from typing import Annotated, Any, Protocol

import msgspec
from msgspec import Meta

from collectors.agent_logs.parsing.rows import Rows
from collectors.common import jsonl, limits, values
from collectors.common.jsonl import BadLine

# For text that is stored unchanged, and so needs a length limit.
Name = Annotated[str, Meta(max_length=limits.TEXT_CHARACTERS)]


class LineParser(Protocol):
    def __init__(self, path: str, state: Any) -> None: ...

    def feed(self, line: bytes) -> None:
        """Parse one line. May raise `BadLine`."""

    def take(self) -> tuple[Rows, Any]:
        """Return the rows since the last call, and the state from which a new parser can continue."""


def decode(decoder: msgspec.json.Decoder[Any], line: bytes) -> Any:
    """Decode the line as the decoder's type. A line that the fast parser refuses is parsed again, leniently."""
    try:
        return decoder.decode(line)
    except (ValueError, RecursionError):
        record = jsonl.parse_object(line)
    try:
        return decoder.decode(msgspec.json.encode(values.storable(record)))
    except (ValueError, OverflowError) as error:
        raise BadLine(str(error)[:120]) from error


def joined_text(blocks: list[Any]) -> str:
    return "\n".join(str(block.get("text", "")) for block in blocks if isinstance(block, dict))
