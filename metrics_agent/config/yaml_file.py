"""Reads a YAML file into a settings model. Every mistake is told with its file, line, key and likely fix."""

import types
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn, TypeVar, Union, cast, get_args, get_origin

import msgspec
import yaml
from yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from collectors.base import Settings
from collectors.values import decode_file
from metrics_agent.config.syntax import syntax_problem
from metrics_agent.errors import ConfigError

SettingsT = TypeVar("SettingsT", bound=Settings)

_NULL_TAG = "tag:yaml.org,2002:null"
_MERGE_TAG = "tag:yaml.org,2002:merge"
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_SECRET_WORDS = ("token", "secret", "webhook", "password", "api_key")


def read_settings(path: Path, model: type[SettingsT]) -> SettingsT:
    try:
        # Nodes, not values: the model says what is text, so `name: 2024` and `9:00` are not turned into numbers.
        root = yaml.compose(_read_text(path), Loader=yaml.SafeLoader)
        return model() if root is None else cast(SettingsT, _Converter(path).convert(root, model, ""))
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ConfigError(
            f"{path}{line}: not valid YAML: {error.problem}. "
            "Indent with spaces, close every bracket, and quote values that hold * # or a colon."
        ) from error
    except (yaml.YAMLError, RecursionError) as error:
        raise ConfigError(f"{path}: not valid YAML. Save it as plain UTF-8 text, without deep nesting.") from error


def _read_text(path: Path) -> str:
    try:
        return decode_file(path.read_bytes())
    except OSError as error:
        raise ConfigError(
            f"Cannot read {path}: {error.strerror}. Check the path; `metrics-agent init` writes a configuration."
        ) from error


class _Converter:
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
        if origin is dict:
            pairs = self.pairs(node, key).items()
            return {name: self.convert(value, arguments[1], f"{key}.{name}") for name, (_, value) in pairs}
        if origin is tuple:
            # One item may be written without the brackets.
            items = node.value if isinstance(node, SequenceNode) else [] if node.tag == _NULL_TAG else [node]
            return tuple(self.convert(item, arguments[0], f"{key}[{index}]") for index, item in enumerate(items))
        return self.scalar(node, kind, key)

    def pairs(self, node: Node, key: str) -> dict[str, tuple[Node, Node]]:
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
            elif name.value in own:
                self.fail(name, _join(key, name.value), "is given twice. Merge the two.")
            else:
                own[name.value] = (name, value)
        return inherited | own

    def section(self, node: Node, model: type[Settings], key: str) -> Settings:
        fields = {field.encode_name: field for field in msgspec.structs.fields(model)}
        given = {}
        # A model may name the key that a bare value stands for, so that `shop` means `{name: shop}`.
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
        value: Any = node.value
        if base is bool:
            value = _BOOLEANS.get(value.strip().lower(), value)
        elif get_origin(base) is Literal:
            value = value.strip().lower()
        elif base is not str:
            value = value.lower().replace("_", "").strip(" " + extra.get("unit", ""))
        try:
            value = msgspec.convert(value, kind, strict=False)
        except msgspec.ValidationError:
            self.fail(node, key, f"must be {_describe(base, metas)}, not {node.value!r}.")
        if "syntax" in extra and (problem := syntax_problem(extra["syntax"], value)):
            self.fail(node, key, problem)
        return value


def _join(key: str, name: str) -> str:
    return f"{key}.{name}" if key else name


def _suggestion(name: str, known: list[str]) -> str:
    from difflib import get_close_matches

    if any(word in name for word in _SECRET_WORDS):
        return "Secrets come from the environment, such as SLACK_BOT_TOKEN. Remove it from this file."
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
    noun = {bool: "true or false", int: "a whole number", float: "a number"}.get(base, "some text")
    return f"{noun} ({', '.join(bounds)})" if bounds else noun
