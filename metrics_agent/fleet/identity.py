"""The id under which a warehouse exports."""

import os
from datetime import datetime
from typing import NamedTuple

from metrics_agent.warehouse.session import Session


class Identity(NamedTuple):
    id: str
    created_at: datetime


def stored_identity(session: Session) -> Identity | None:
    row = session.row("FROM machine")
    return Identity(**row) if row else None


def identity(session: Session, now: datetime) -> Identity:
    """Made at first need."""
    return stored_identity(session) or take_identity(session, new_identity(now))


def new_identity(now: datetime) -> Identity:
    # With a letter first, so that no engine takes a folder's `machine=` for a number.
    return Identity(f"m{os.urandom(6).hex()}", now)


def take_identity(session: Session, taken: Identity) -> Identity:
    session.execute("DELETE FROM machine")
    session.insert("machine", **taken._asdict())
    return taken
