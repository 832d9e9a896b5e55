"""Turns a collector's exceptions into a failure of its source, with a message that is safe to store."""

from collections.abc import Iterator
from contextlib import contextmanager

from collectors.common.reading import SourceError, SourceOff
from collectors.common.secrets import redact, without_credentials
from collectors.common.values import utf8
from metrics_agent.errors import MetricsError
from metrics_agent.warehouse.damage import is_damage


@contextmanager
def as_source_error(name: str) -> Iterator[None]:
    """Wrap a collector's exceptions in `SourceError`. Errors of the warehouse propagate."""
    try:
        yield
    except (SourceOff, SourceError, MetricsError):
        raise
    except OSError as error:
        raise SourceError(f"Cannot read {error.filename or name}: {error.strerror}. Check its permissions.") from error
    except Exception as error:
        if is_damage(error):
            raise
        import logging

        logging.getLogger(__name__).debug("%s collector crashed", name, exc_info=True)
        raise SourceError(f"Unexpected {type(error).__name__}: {error}. Please report this as a bug.") from error


def storable(message: str) -> str:
    """Return the message without secrets, and without the undecodable bytes of a file name."""
    return utf8(without_credentials(redact(message)))
