"""One line of `doctor`."""

from typing import Literal

from msgspec import Struct

State = Literal["ok", "warning", "failed", "off"]


class Check(Struct):
    name: str
    state: State
    detail: str
    problems: tuple[str, ...] = ()
