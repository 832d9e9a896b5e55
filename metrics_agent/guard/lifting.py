"""Lets one session go on past its caps."""

import sqlite3

from metrics_agent.config.loading import Config
from metrics_agent.errors import ConfigError, MetricsError, NotFoundError
from metrics_agent.guard import problems
from metrics_agent.guard.replies import AGENTS
from metrics_agent.guard.store import Store

_MOST_NAMED = 5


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
