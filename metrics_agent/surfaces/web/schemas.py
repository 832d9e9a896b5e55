"""Describes the views' parameters and replies for the OpenAPI document."""

from collections.abc import Iterator
from typing import Any

import msgspec

from metrics_agent.views.parameters import Parameter
from metrics_agent.views.replies import Coverage, SourceState
from metrics_agent.views.view import View
from reports.model.report import Report

Schema = dict[str, Any]

_REFUSALS = {
    400: "A parameter is wrong, and `detail` names it",
    401: "The token is missing or wrong",
    403: "It came from another site's page, or `serve` has no token",
    404: "There is no such agent or task",
    409: "It needs a source that is not listed",
    503: "No source could be read or, with `Retry-After`, too many requests are waiting",
}


def openapi_parameters(parameters: list[Parameter], path: str) -> list[Schema]:
    described = []
    for each in parameters:
        place = {"in": "path", "required": True} if f"{{{each.name}" in path else {"in": "query"}
        described.append({"name": each.name, **place, "description": each.help, "schema": each.json_schema()})
    return described


def openapi_replies(schema: Schema, *, has_table: bool = False) -> dict[int | str, Schema]:
    csv = {"text/csv": {"schema": {"type": "string"}}} if has_table else {}
    found: dict[int | str, Schema] = {200: {"content": {"application/json": {"schema": schema}} | csv}}
    return found | {code: {"description": meaning} for code, meaning in _REFUSALS.items()}


def reply_schema(view: View, *bodies: type, **more_keys: str) -> Schema:
    """Return the schema of the view's JSON: its body, with the keys that `Reply` adds.

    `bodies` stands in for the view's own reply types, and `more_keys` gives the JSON type of each further key.
    """
    schemas = [schema_of(body) for body in bodies or view.reply_types]
    for schema in schemas:
        added = {key: {"type": kind} for key, kind in more_keys.items()}
        if view.has_window and "window" not in schema["properties"]:
            added |= schema_of(Coverage)["properties"]
        if "sources" not in schema["properties"]:
            added["sources"] = schema_of(list[SourceState])
        schema["properties"] |= added
    return schemas[0] if len(schemas) == 1 else {"anyOf": schemas}


def schema_of(model: Any) -> Schema:
    """Return a model's schema with every definition inlined.

    One model may be camelCase in a report and snake_case elsewhere, so replies can share no definitions.
    """
    (reference,), definitions = msgspec.json.schema_components([model], ref_template="{name}")
    names = {} if model is Report else dict(_field_names(msgspec.inspect.type_info(model)))

    def inlined(part: Any) -> Any:
        if isinstance(part, list):
            return [inlined(each) for each in part]
        if not isinstance(part, dict):
            return part
        if "$ref" in part:
            return inlined(definitions[part["$ref"]])
        shown = {key: inlined(value) for key, value in part.items() if key not in ("properties", "required")}
        if "properties" in part:
            shown["properties"] = {names.get(key, key): inlined(value) for key, value in part["properties"].items()}
            shown["required"] = [names.get(key, key) for key in part["required"]]
        return shown

    return dict(inlined(reference))


def _field_names(kind: Any) -> Iterator[tuple[str, str]]:
    """Yield the encoded name and the Python name of each field in a type, at any depth."""
    fields = getattr(kind, "fields", ())
    yield from ((field.encode_name, field.name) for field in fields)
    held = [getattr(kind, name, None) for name in ("type", "item_type", "value_type")]
    for inner in (*(field.type for field in fields), *getattr(kind, "types", ()), *filter(None, held)):
        yield from _field_names(inner)
