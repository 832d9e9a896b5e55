"""Lets one session go on past its caps."""

import sqlite3
from contextlib import suppress
from dataclasses import dataclass

from metrics_agent.config.loading import Config
from metrics_agent.errors import ConfigError, MetricsError, NotFoundError
from metrics_agent.guard import problems
from metrics_agent.guard.replies import AGENTS
from metrics_agent.guard.store import FILE_NAME, Store

_MOST_NAMED = 5


@dataclass(frozen=True)
class Standing:
    """What the guard knows of one session."""

    # As `lift` takes it, with its agent.
    key: str
    spent_usd: float
    # The `guard.session_usd` setting.
    cap_usd: float | None
    is_stopped_as_runaway: bool
    is_lifted: bool
    # The session's spend at which its lift ends, or ended.
    until_usd: float | None


def standing(config: Config, session_id: str) -> Standing | None:
    """Return how a session stands with the guard, or None if the guard has not seen it or its tally cannot be read."""
    if not (config.state_dir / FILE_NAME).exists():
        return None
    with suppress(sqlite3.Error, ConfigError, NotFoundError), Store(str(config.state_dir)) as store:
        session = _find(store, session_id)
        if session.partition(":")[2] == session_id.partition("/")[0]:
            spent, lifted = store.session_usd(session), store.note("lift", session)
            until = lifted["until_usd"] if lifted else None
            return Standing(
                key=session,
                spent_usd=spent,
                cap_usd=config.settings.guard.session_usd,
                is_stopped_as_runaway=bool(store.note("runaway", session)),
                is_lifted=bool(lifted) and (until is None or spent < until),
                until_usd=until,
            )
    return None


def lift(config: Config, typed_id: str, *, usd: float | None = None, undo: bool = False) -> str:
    """Lift a session's caps and its stop as a runaway, and return its whole id. A unique prefix of the id will do.

    With `usd`, the lift lasts until the session has spent that much more. With `undo`, it ends now.
    """
    if usd is not None and not 0 < usd < 1e12:
        raise ConfigError("--usd is how many more dollars the session may spend. Give a number above 0.")
    try:
        with Store(str(config.state_dir)) as store:
            session = _find(store, typed_id)
            until_usd = None if usd is None else store.session_usd(session) + usd
            store.set_note("lift", session, None if undo else {"until_usd": until_usd})
            store.set_note("runaway", session, None)
    except sqlite3.Error as error:
        raise MetricsError(problems.explain(error, str(config.state_dir))) from error
    return session.partition(":")[2]


def _find(store: Store, typed_id: str) -> str:
    agent, _, rest = typed_id.strip().partition(":")
    agent, prefix = (agent, rest) if agent in AGENTS else ("", typed_id.strip())
    prefix = prefix.partition("/")[0]  # a subagent is stopped with its session
    found = store.sessions(prefix) or store.sessions(prefix.lower()) if prefix else []
    found = [session for session in found if session.startswith(agent)]
    found = [session for session in found if session.partition(":")[2] == prefix] or found
    if not found:
        raise NotFoundError(f"The guard has seen no session {typed_id!r}. Copy the command from its message.")
    if len(found) > 1:
        raise ConfigError(f"{typed_id!r} may be {' or '.join(found[:_MOST_NAMED])}. Give more of the id.")
    return found[0]
