"""The parameters of views. Every surface hands their values over as it got them, and they are checked here."""

import re
from dataclasses import dataclass
from typing import Any

from metrics_agent.errors import ConfigError
from metrics_agent.views import all_views

_JSON_TYPES: dict[type, str] = {str: "string", int: "integer", float: "number", bool: "boolean"}


@dataclass(frozen=True)
class Parameter:
    name: str
    help: str
    kind: type[str | int | float | bool] = str
    default: str | int | None = None
    choices: tuple[str, ...] = ()
    bounds: tuple[int, int] | None = None
    metavar: str | None = None
    # Then the command line and Slack take its value without its name, as in `ledger shop-12`.
    is_positional: bool = False
    # Above 1, it may be repeated, and its value is a tuple.
    most: int = 1

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def label(self) -> str:
        return f"The {self.name}" if self.is_positional else self.flag

    @property
    def may_be_empty(self) -> bool:
        """Tell whether the command line takes an empty value for none, as 0.1.0 did for the filters by name."""
        return self.name in ("profile", "id")

    def parse(self, given: object) -> Any:
        """Return the value for text or a JSON value, or the default if it is missing or empty. Raise if it is wrong."""
        if given is None or given == "":
            return self.default
        return self._parse_several(given) if self.most > 1 else self._parse_one(given)

    def _parse_several(self, given: object) -> tuple[Any, ...] | None:
        """Return the distinct values in a list, or in text such as `day,model`."""
        items = given if isinstance(given, list | tuple) else [given]
        words = [word for item in items for word in re.findall(r"[^\s,]+", str(item))]
        values = tuple(dict.fromkeys(map(self._parse_one, words)))
        if len(values) > self.most:
            raise ConfigError(f"{self.label} takes at most {self.most} values, not {len(values)}. Leave one out.")
        return values or None

    def _parse_one(self, given: object) -> Any:
        if self.choices:
            if str(given).lower() not in self.choices:
                raise ConfigError(f"{self.label} is one of {', '.join(self.choices)}, not {given!r}.")
            return str(given).lower()
        if self.kind is bool:
            if str(given).lower() not in ("true", "false", "1", "0"):
                raise ConfigError(f"{self.label} is true or false, not {given!r}.")
            return str(given).lower() in ("true", "1")
        if self.kind is str:
            return str(given)
        try:
            # JSON may write a whole number as 7.0.
            number = int(str(given).removesuffix(".0")) if self.kind is int else float(str(given))
        except ValueError:
            raise ConfigError(f"{self.label} is a {'whole ' * (self.kind is int)}number, not {given!r}.") from None
        if self.bounds and not self.bounds[0] <= number <= self.bounds[1]:
            raise ConfigError(f"{self.label} must be from {self.bounds[0]} to {self.bounds[1]}, not {number}.")
        return number

    def json_schema(self) -> dict[str, Any]:
        """Describe the parameter's values for OpenAPI and MCP."""
        schema: dict[str, Any] = {"type": _JSON_TYPES[self.kind]}
        if self.choices:
            schema["enum"] = list(self.choices)
        if self.bounds:
            schema["minimum"], schema["maximum"] = self.bounds
        if self.default is not None:
            schema["default"] = self.default
        return {"type": "array", "items": schema, "maxItems": self.most} if self.most > 1 else schema


DAYS = Parameter("days", "The N x 24 hours before the end.", float, metavar="N")
SINCE = Parameter("since", "Start of the window, as a date or a time.", metavar="TIME")
UNTIL = Parameter("until", "End of the window, not included. [default: now]", metavar="TIME")
WINDOW = (DAYS, SINCE, UNTIL)
PROFILE = Parameter("profile", "Only this profile's sessions.", metavar="NAME")
LIMIT = Parameter("limit", "Most rows in a list; 0 for all.", int, default=20, bounds=(0, 10**9), metavar="N")


def without_flags(error: Exception) -> str:
    """Return the message with `--lookback-days` as `lookback_days` and so on, for surfaces other than the command line.

    Commands that the message quotes between backticks keep their flags.
    """
    names = {each.flag: each.name for view in all_views().values() for each in view.parameters}
    names["--no-collect"] = "no_collect"
    return re.sub(r"`[^`]*`|--[a-z-]+", lambda found: names.get(found[0], found[0]), str(error))
