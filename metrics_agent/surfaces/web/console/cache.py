"""Caches what the pages show until the warehouse changes, and recomputes it in the background before anyone asks."""

import logging
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from cachetools import TTLCache, cached

from metrics_agent.agent import Agent
from metrics_agent.errors import MetricsError
from metrics_agent.surfaces.web.console.sizes import size_in_bytes
from metrics_agent.surfaces.work_queue import WorkQueue

logger = logging.getLogger(__name__)

# Windows move with the clock, so no page is shown long past the hourly collection.
_MAX_AGE_SECONDS = 3900
# A page that is viewed when older than this is recomputed afterwards, for its next view.
_REFRESH_AFTER_SECONDS = 60
_RECENTLY_VIEWED_SECONDS = 3600
_POLL_SECONDS = 2
_MAX_VIEWED = 32
_MAX_BYTES = 200_000_000
# What the smallest content counts as, which bounds their number too.
_LEAST_BYTES = 500_000


@dataclass(frozen=True)
class Content:
    """Something that pages show, and how to compute it. Two are the same if their keys are."""

    key: Hashable
    compute: Callable[[], Any] = field(compare=False)


class _Computed(NamedTuple):
    value: Any
    at: float
    size_bytes: int


def _key(content: Content, version: Hashable) -> tuple[Hashable, Hashable]:
    """Return the key of a cached value. It leaves out the function, which may hold a whole page."""
    return content.key, version


class PageCache:
    def __init__(self, agent: Agent, queue: WorkQueue) -> None:
        self._agent, self._queue = agent, queue
        self._lock = threading.Condition()
        self._values: TTLCache[tuple[Hashable, Hashable], _Computed] = TTLCache(
            _MAX_BYTES, _MAX_AGE_SECONDS, getsizeof=lambda computed: computed.size_bytes
        )
        # With a condition, two pages that need the same part share its computation.
        self._load = cached(self._values, key=_key, condition=self._lock)(self._compute)
        self._viewed_at: TTLCache[Content, float] = TTLCache(_MAX_VIEWED, _RECENTLY_VIEWED_SECONDS)
        self._pinned: list[Content] = []

    def pin(self, content: Content) -> None:
        """Keep the content ready even if nobody has asked for it."""
        self._pinned.append(content)

    def get(self, content: Content, max_age_seconds: float = _MAX_AGE_SECONDS, *, keeps_ready: bool = True) -> Any:
        """Return the content: at once if it is cached, and otherwise after its turn in the queue."""
        now, version = time.monotonic(), self._version()
        key = _key(content, version)
        with self._lock:
            if keeps_ready:
                self._viewed_at[content] = now
            if (known := self._values.get(key)) and now - known.at <= max_age_seconds:
                return known.value
            self._values.pop(key, None)
        return self._queue.share(key, partial(self._load, content, version)).value

    def keep_ready(self, stopping: threading.Event) -> None:
        """Until stopped, recompute what is pinned or was recently viewed, whenever the warehouse has stopped changing."""
        version: Hashable = None
        # So that what fails, or does not fit in the cache, is not computed over and over.
        tried_at: dict[Content, float] = {}
        while not stopping.wait(_POLL_SECONDS):
            if version != (version := self._version()):
                tried_at.clear()
                self._drop_all_but(version)
                continue
            with self._lock:
                viewed_at = dict(self._viewed_at)
            wanted = (*sorted(viewed_at, key=lambda each: -viewed_at[each]), *self._pinned)
            tried_at = {content: tried_at[content] for content in wanted if content in tried_at}
            for content in wanted:
                # Whoever is waiting goes first.
                if stopping.is_set() or self._queue.requests or version != self._version():
                    break
                if self._is_due(content, version, tried_at.get(content), viewed_at.get(content)):
                    self._refresh(content, version)
                    tried_at[content] = time.monotonic()

    def _is_due(self, content: Content, version: Hashable, tried_at: float | None, viewed_at: float | None) -> bool:
        """Return whether the content was never computed, has expired, or is old and has been viewed since."""
        with self._lock:
            known = self._values.get(_key(content, version))
        now, last = time.monotonic(), max(filter(None, [tried_at, known and known.at]), default=None)
        if last is None or now - last > _MAX_AGE_SECONDS:
            return True
        return viewed_at is not None and last < min(viewed_at, now - _REFRESH_AFTER_SECONDS)

    def _refresh(self, content: Content, version: Hashable) -> None:
        try:
            computed = self._queue.share(_key(content, version), partial(self._compute, content, version))
            with self._lock:
                self._values[_key(content, version)] = computed
        except Exception as error:  # whoever asks for the page gets the error
            logger.debug("a page could not be prepared", exc_info=not isinstance(error, MetricsError))

    def _drop_all_but(self, version: Hashable) -> None:
        with self._lock:
            for key in [key for key in self._values if key[1] != version]:
                self._values.pop(key, None)

    def _compute(self, content: Content, _version: Hashable) -> _Computed:
        value = content.compute()
        return _Computed(value, time.monotonic(), max(size_in_bytes(value), _LEAST_BYTES))

    def _version(self) -> Hashable:
        """Return a value that changes whenever the warehouse's files or the listed folders do."""
        warehouse = self._agent.warehouse
        files = sorted(warehouse.folder.glob(f"{warehouse.path.name}*"))
        try:
            stamps = tuple((status.st_mtime_ns, status.st_size) for status in (file.stat() for file in files))
        except OSError:  # a write has just removed its log
            return object()
        return stamps, self._agent.config.listed
