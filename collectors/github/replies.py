"""What can be wrong with a reply that did arrive."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from collectors.remote import Transient

CI_PERMISSION = "CI state is unknown: give GITHUB_TOKEN read access to Checks and Commit statuses"


class TooHeavy(Transient):
    """GitHub gave up on the query. A smaller page may pass."""


def malformed() -> Transient:
    return Transient("GitHub's reply was malformed or incomplete. Check `base_url`, and any proxy in between.")


@contextmanager
def expected_shape() -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, KeyError, AttributeError):
        raise malformed() from None


def next_place(connection: dict[str, Any], place: str | None) -> str | None:
    """Where the next page begins, or None after the last."""
    page = connection["pageInfo"]
    if page["hasNextPage"] and page["endCursor"] in (None, place):
        raise malformed()
    return str(page["endCursor"]) if page["hasNextPage"] else None
