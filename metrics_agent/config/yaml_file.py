"""Reads a YAML file into a settings model. Every mistake is reported with its file, line, key and likely fix."""

import re
import types
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn, TypeVar, Union, cast, get_args, get_origin

import msgspec
from yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from collectors.common.reading import Settings
from metrics_agent.config.syntax import syntax_problem
from metrics_agent.config.yaml_nodes import read_nodes
from metrics_agent.errors import ConfigError

SettingsT = TypeVar("SettingsT", bound=Settings)

_NULL_TAG = "tag:yaml.org,2002:null"
_MERGE_TAG = "tag:yaml.org,2002:merge"
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_SECRET_WORDS = ("token", "secret", "webhook", "password", "api_key")
_DECIMAL = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?")
_NUMBER_FIX = "Write a number with a decimal point, and nothing between its thousands: 1500.5."


def read_settings(path: Path, model: type[SettingsT]) -> SettingsT:
    root = read_nodes(path)
    return model() if root is None else cast(SettingsT, _Converter(path).convert(root, model, ""))


class _Converter:
    """Converts nodes to a model's types. `key` is always the dotted path that an error names."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def fail(self, node: Node, key: str, problem: str) -> NoReturn:
        raise ConfigError(f"{self.path}:{node.start_mark.line + 1}: {key or 'the file'} {problem}")

    def convert(self, node: Node, kind: Any, key: str) -> Any:
        origin, arguments = get_origin(kind), get_args(kind)
        if origin in (Union, types.UnionType):
            explicit_null = node.tag == _NULL_TAG and node.value != ""
            return None if explicit_null else self.convert(node, arguments[0], key)
        if isinstance(kind, type) and issubclass(kind, Settings):
            return self.section(node, kind, key)
        if origin is Annotated and (check := (arguments[1].extra or {}).get("check")):
            return self.checked_entries(node, arguments[0], key, check)
        if origin is dict:
            pairs = self.pairs(node, key).items()
            return {name: self.convert(value, arguments[1], f"{key}.{name}") for name, (_, value) in pairs}
        if origin is tuple:
            # One item may be written without the brackets.
            items = node.value if isinstance(node, SequenceNode) else [] if node.tag == _NULL_TAG else [node]
            return tuple(self.convert(item, arguments[0], f"{key}[{index}]") for index, item in enumerate(items))
        return self.scalar(node, kind, key)

    def checked_entries(self, node: Node, kind: Any, key: str, check: Callable[..., str | None]) -> dict[str, Any]:
        """Convert a mapping. `check` gets each name, its value and the entries before it, and returns any problem."""
        entries: dict[str, Any] = {}
        for name, value in self.convert(node, kind, key).items():
            if problem := check(name, value, entries):
                self.fail(self.pairs(node, key)[name][0], _join(key, name), problem)
            entries[name] = value
        return entries

    def pairs(self, node: Node, key: str) -> dict[str, tuple[Node, Node]]:
        """Return a mapping's key and value nodes by name, with `<<` merges applied."""
        if node.tag == _NULL_TAG:
            return {}
        if not isinstance(node, MappingNode):
            self.fail(node, key, "must hold `name: value` pairs, with a space after each colon.")
        inherited: dict[str, tuple[Node, Node]] = {}
        own: dict[str, tuple[Node, Node]] = {}
        for name, value in node.value:
            if name.tag == _MERGE_TAG:
                for base in value.value if isinstance(value, SequenceNode) else [value]:
                    inherited = self.pairs(base, key) | inherited
            elif not isinstance(name, ScalarNode):
                self.fail(name, key, "has a key that is not plain text.")
            elif _text(name) in own:
                self.fail(name, _join(key, _text(name)), "is given twice. Merge the two.")
            else:
                own[_text(name)] = (name, value)
        return inherited | own

    def section(self, node: Node, model: type[Settings], key: str) -> Settings:
        fields = {field.encode_name: field for field in msgspec.structs.fields(model)}
        given = {}
        # A model may name the key that a bare value fills, so that `shop` means `{name: shop}`.
        bare_key = getattr(model, "bare_key", None)
        is_bare = bare_key and isinstance(node, ScalarNode)
        pairs = {str(bare_key): (node, node)} if is_bare else self.pairs(node, key)
        for written, (name_node, value) in pairs.items():
            name = written.strip().lower().replace("-", "_")
            if name not in fields:
                self.fail(name_node, _join(key, written), f"is not a setting. {_suggestion(name, list(fields))}")
            if fields[name].name in given:
                self.fail(name_node, _join(key, name), "is given twice. Merge the two.")
            given[fields[name].name] = self.convert(value, fields[name].type, _join(key, name))
        for name, field in fields.items():
            if field.required and field.name not in given:
                self.fail(node, _join(key, name), "is missing. Add it.")
        try:
            return model(**model.complete(given))
        except ValueError as error:
            self.fail(node, key, str(error))

    def scalar(self, node: Node, kind: Any, key: str) -> Any:
        base, *metas = get_args(kind) if get_origin(kind) is Annotated else (kind,)
        extra = {name: value for meta in metas for name, value in (meta.extra or {}).items()}
        if not isinstance(node, ScalarNode):
            self.fail(node, key, f"must be {_describe(base, metas)}, not a list or a section.")
        if node.tag == _NULL_TAG:
            self.fail(node, key, "has no value. Give one or remove the line. A value that starts with # needs quotes.")
        value: Any = _text(node)
        if base is bool:
            value = _BOOLEANS.get(value.strip().lower(), value)
        elif get_origin(base) is Literal:
            value = value.strip().lower()
        elif base is not str:
            value = _number(value.lower().replace("_", "").strip(" \xa0" + extra.get("unit", "")))
        try:
            value = msgspec.convert(value, kind, strict=False)
        except msgspec.ValidationError:
            self.fail(
                node, key, f"must be {_describe(base, metas)}, not {node.value!r}.{_number_fix(base, node.value)}"
            )
        if "syntax" in extra and (problem := syntax_problem(extra["syntax"], value)):
            self.fail(node, key, problem)
        return value


def _text(node: ScalarNode) -> str:
    """Return the value without curly quotes around it. Word processors and chat write those, and YAML keeps them."""
    quoted = not node.style and re.fullmatch(r"[“„]([^“”]*)[”“]|\u2018([^\u2018’]*)’", node.value)
    return str(quoted[1] or quoted[2] or "" if quoted else node.value)


def _number(text: str) -> str | float:
    """Return the number, also for YAML's `.5`, `+5` and `09`. Other text is returned for the model to refuse."""
    if re.fullmatch(r"[+-]?\d{1,30}", text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else text


def _number_fix(base: Any, written: str) -> str:
    if base not in (int, float):
        return ""
    if re.search(r"\d[,'’\s]\d", written):
        return f" {_NUMBER_FIX}"
    return " Write a share as a fraction: 0.8 for 80%." if base is float and written.endswith("%") else ""


def _join(key: str, name: str) -> str:
    return f"{key}.{name}" if key else name


def _suggestion(name: str, known: list[str]) -> str:
    from difflib import get_close_matches

    if any(word in name for word in _SECRET_WORDS):
        return "Secrets come from the environment, such as SLACK_BOT_TOKEN. Remove it from this file."
    if name[:1].isdigit():  # inside braces, the comma of 50,5 ends the value
        return _NUMBER_FIX
    if ":" in name:
        return "Put a space after the colon."
    if close := get_close_matches(name, known, n=1):
        return f"Did you mean `{close[0]}`?"
    return f"The settings here are: {', '.join(known)}." if known else "Remove it."


def _describe(base: Any, metas: list[msgspec.Meta]) -> str:
    if get_origin(base) is Literal:
        return "one of " + ", ".join(get_args(base))
    bounds = [
        f"{words} {bound:g}"
        for meta in metas
        for words, bound in (("above", meta.gt), ("at least", meta.ge), ("at most", meta.le))
        if bound is not None and bound < 1e6
    ]
    nouns = {bool: "true or false", int: "a whole number", float: "a number", date: "a day such as 2026-01-31"}
    noun = nouns.get(base, "some text")
    return f"{noun} ({', '.join(bounds)})" if bounds else noun
