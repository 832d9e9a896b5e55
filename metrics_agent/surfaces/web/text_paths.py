"""Lets a route take any text as `{name:text}`. Starlette's own `path` stops at a line break."""

from starlette.convertors import PathConvertor, register_url_convertor


class _TextConvertor(PathConvertor):
    regex = "(?s:.*)"


def register_text_paths() -> None:
    register_url_convertor("text", _TextConvertor())
