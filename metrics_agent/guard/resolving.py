"""The hook's slow path: asks the rest of the product for what `settings` caches."""

from datetime import datetime, time, timedelta
from importlib.util import find_spec
from typing import Any
from zoneinfo import ZoneInfo

from metrics_agent.guard.settings import stamp
from metrics_agent.own_packages import import_own_packages


def resolve(file: str | None, repo: str | None) -> dict[str, Any]:
    """Read the configuration, and return as plain values all that the hook needs."""
    import_own_packages()
    import msgspec

    from metrics_agent.config.loading import CONFIG_NAME, load_config

    config = load_config(file, repo)
    settings, prices = config.settings, find_spec("genai_prices")
    default = config.folder / CONFIG_NAME
    watched = [
        config.file or default,
        default.with_suffix(".yml"),
        __file__,
        prices and prices.origin,
        "/etc/localtime",
    ]
    files = [str(path) for path in watched if path]
    return {
        "files": files,
        "stamp": stamp(files),
        "file": str(config.file) if config.file else None,
        "applies_anywhere": bool(repo or (file and (settings.state_dir or settings.repos))),
        "state_dir": str(config.state_dir),
        "root": str(config.repo.root),
        "zone": config.zone.key,
        "guard": msgspec.to_builtins(settings.guard),
        "prices": msgspec.to_builtins(settings.prices),
        "rates": {},
        "tools": _tool_rules(),
    }


def rates_of(key: tuple[str, str, bool, str, str], prices: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the warehouse's rates for a model, provider, speed, tier and region."""
    import_own_packages()
    import msgspec

    from metrics_agent.config.model import PriceSettings
    from metrics_agent.warehouse.prices import PriceKey, rates

    wanted = PriceKey(**dict(zip(PriceKey.__struct_fields__, key, strict=True)))  # type: ignore[arg-type]
    return [msgspec.to_builtins(rate) for rate in rates(wanted, msgspec.convert(prices, dict[str, PriceSettings]))]


def day_around(now: float, zone_name: str) -> tuple[float, float]:
    zone = ZoneInfo(zone_name)
    midnight = datetime.combine(datetime.fromtimestamp(now, zone).date(), time.min, zone)
    return midnight.timestamp(), (midnight + timedelta(days=1)).timestamp()


def _tool_rules() -> dict[str, Any]:
    """Return how the collectors tell kinds of tool calls, and their outcomes, apart. Importing them takes too long."""
    from collectors.agent_logs import codex_results
    from collectors.agent_logs.parsing import task_commands, tools

    names = [tools.USUAL_NAMES, codex_results.NAMES]
    return {
        **{kind: sorted({name for each in names for name in getattr(each, kind)}) for kind in tools.ToolNames._fields},
        "poll_command": tools.POLL_COMMAND.pattern,
        "edit_command": tools.EDIT_COMMAND.pattern,
        "change_command": tools.CHANGE_COMMAND.pattern,
        "change_tool": tools.CHANGE_TOOL.pattern,
        "printing": tools.PRINTING.pattern,
        "task_command": task_commands.MAY_TOUCH_TASKS.pattern,
        "codex_failure": codex_results.FAILURE.pattern,
    }
