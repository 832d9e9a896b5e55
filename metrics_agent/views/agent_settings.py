"""Changes an agent's toggles, for the command line, the API and the console."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from metrics_agent.agent import Agent
from metrics_agent.errors import ConfigError
from metrics_agent.metrics.agents.directory import Directory
from metrics_agent.metrics.agents.toggles import TOGGLES, Toggle, set_toggle, toggles_of
from metrics_agent.views.agents import AGENTS

_SWITCH_WORDS = {"on": True, "true": True, "off": False, "false": False}


class Change(Struct):
    name: str
    toggles: list[Toggle]
    restart_required: bool


def change_settings(agent: Agent, name: str, changes: Mapping[str, Any], *, collect: bool = True) -> Change:
    """Set the toggles. If any name or value is wrong, none is set."""
    declared = [toggle.key for toggle in TOGGLES]
    if unknown := [key for key in changes if key not in declared]:
        raise ConfigError(f"{unknown[0]!r} is no toggle. Choose from: {', '.join(declared)}.")
    if not changes:
        raise ConfigError(f"Name a toggle to set: {', '.join(declared)}.")
    wanted = {key: _is_on(key, value) for key, value in changes.items()}
    with agent.dataset(collect=AGENTS.sources or () if collect else ()) as data:
        entry, repo = Directory(data).find(name), data.config.repo.key
    with agent.warehouse.write() as db:
        for key, is_on in wanted.items():
            set_toggle(db, repo, entry.name, key, is_on, agent.clock())
        toggles = toggles_of(db, repo, entry)
    return Change(entry.name, toggles, restart_required=False)


def _is_on(key: str, value: object) -> bool:
    if (is_on := _SWITCH_WORDS.get(str(value).strip().lower())) is None:
        raise ConfigError(f"{key} is on or off, not {value!r}.")
    return is_on
