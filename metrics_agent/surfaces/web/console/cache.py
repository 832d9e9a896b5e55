"""Caches what the pages show until the warehouse changes, and recomputes it in the background before anyone asks."""

import logging
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cachetools import TTLCache, cached

from metrics_agent.errors import MetricsError
from metrics_agent.warehouse.database import Warehouse

logger = logging.getLogger(__name__)

# Windows move with the clock, so no page is shown long past the hourly collection.
_MAX_AGE_SECONDS = 3900
# A page that is viewed when older than this is recomputed afterwards, for its next view.
_REFRESH_AFTER_SECONDS = 60
_RECENTLY_VIEWED_SECONDS = 3600
_POLL_SECONDS = 2
_MAX_PAGES = 64


@dataclass(frozen=True)
class Content:
    """Something that pages show, and how to compute it. Two are the same if their keys are."""

    key: Hashable
    compute: Callable[[], Any] = field(compare=False)


class _Computed(NamedTuple):
    value: Any
    at: float


class PageCache:
    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse = warehouse
        self._lock = threading.Condition()
        self._values: TTLCache[tuple[Content, Hashable], _Computed] = TTLCache(_MAX_PAGES, _MAX_AGE_SECONDS)
        # With a condition, requests that miss at the same time share one computation.
        self._load = cached(self._values, key=lambda *key: key, condition=self._lock)(self._compute)
        self._viewed_at: TTLCache[Content, float] = TTLCache(_MAX_PAGES // 2, _RECENTLY_VIEWED_SECONDS)
        self._pinned: list[Content] = []

    def pin(self, content: Content) -> None:
        """Keep the content ready even if nobody has asked for it."""
        self._pinned.append(content)

    def get(self, content: Content, max_age_seconds: float = _MAX_AGE_SECONDS) -> Any:
        now, version = time.monotonic(), self._version()
        with self._lock:
            self._viewed_at[content] = now
            if (known := self._values.get((content, version))) and now - known.at > max_age_seconds:
                self._values.pop((content, version), None)
        return self._load(content, version).value

    def keep_ready(self, stopping: threading.Event) -> None:
        """Until stopped, recompute what is pinned or was recently viewed, whenever the warehouse has stopped changing."""
        version: Hashable = None
        failed: set[Content] = set()
        while not stopping.wait(_POLL_SECONDS):
            if version != (version := self._version()):
                failed.clear()
                continue
            with self._lock:
                viewed_at = dict(self._viewed_at)
            for content in (*sorted(viewed_at, key=lambda each: -viewed_at[each]), *self._pinned):
                if stopping.is_set() or version != self._version():
                    break
                if content not in failed and not self._refresh(content, version, viewed_at.get(content)):
                    failed.add(content)

    def _refresh(self, content: Content, version: Hashable, viewed_at: float | None) -> bool:
        """Compute the content if it is missing, or is old and has been viewed since. Return whether that worked."""
        try:
            computed_at = self._load(content, version).at
            if viewed_at and computed_at < min(viewed_at, time.monotonic() - _REFRESH_AFTER_SECONDS):
                computed = self._compute(content, version)
                with self._lock:
                    self._values[content, version] = computed
        except Exception as error:  # whoever asks for the page gets the error
            logger.debug("a page could not be prepared", exc_info=not isinstance(error, MetricsError))
            return False
        return True

    def _compute(self, content: Content, _version: Hashable) -> _Computed:
        return _Computed(content.compute(), time.monotonic())

    def _version(self) -> Hashable:
        """Return a value that changes whenever the warehouse's files do."""
        files = sorted(self._warehouse.folder.glob(f"{self._warehouse.path.name}*"))
        try:
            return tuple((status.st_mtime_ns, status.st_size) for status in (file.stat() for file in files))
        except OSError:  # a write has just removed its log
            return object()
