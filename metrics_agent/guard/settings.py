"""What the hook needs of the configuration and the price list, cached until one of them changes."""

import os
import time
from datetime import datetime
from typing import Any

from metrics_agent.guard import cache
from metrics_agent.guard.thread import Call


class Settings:
    """The cached values for one `--config` and `--repo`. `resolving.resolve` lists them."""

    def __init__(self, config: str | None, repo: str | None) -> None:
        self.config, self.repo = config, repo
        # A configuration that names neither its repositories nor its state folder depends on the working folder.
        given = [os.path.abspath(path) if path else None for path in (config, repo)]
        anywhere, here = (cache.path_of("settings", key) for key in (given, [*given, os.getcwd()]))
        for self.path in (anywhere, here):
            self.values = cache.read(self.path)
            if self._is_current():
                return
        from metrics_agent.guard.resolving import resolve

        self.values = resolve(config, repo)
        self.path = anywhere if self.values["applies_anywhere"] else here
        cache.write(self.path, self.values)

    def parse_time(self, written: str) -> float:
        """Return the Unix time of `--now`. Without an offset, it is in the configured zone."""
        moment = datetime.fromisoformat(written)
        if moment.tzinfo is None:
            from zoneinfo import ZoneInfo

            moment = moment.replace(tzinfo=ZoneInfo(self.values["zone"]))
        return moment.timestamp()

    def day(self, now: float) -> tuple[float, float]:
        """Return when the day begins and ends in the configured zone."""
        start, end = self.values.get("day", (0, 0))
        if not start <= now < end:
            from metrics_agent.guard.resolving import day_around

            start, end = self.values["day"] = day_around(now, self.values["zone"])
            cache.write(self.path, self.values)
        return start, end

    def cost(self, call: Call) -> float | None:
        """Return what the call costs, as `price_calls.sql` computes it. None if its model has no price."""
        fresh, read, written, written_1h, output = call.tokens
        if call.reported_usd or not (any(call.tokens) or call.searches):
            return call.reported_usd or 0.0
        utc = time.gmtime(call.at)
        day, minute = time.strftime("%Y-%m-%d", utc), 60 * utc.tm_hour + utc.tm_min
        for rate in self._rates(call.price_key):
            if (
                rate["input"] is not None
                and rate["from_date"] <= day < rate["until_date"]
                and rate["from_minute"] <= minute < rate["until_minute"]
                and rate["above_tokens"] < fresh + read + written <= rate["up_to_tokens"]
            ):
                millionths = fresh * rate["input"] + output * rate["output"] + read * rate["cache_read"]
                millionths += (written - written_1h) * rate["cache_write"] + written_1h * rate["cache_write_1h"]
                fees = call.searches * rate["per_search"] + call.requests * rate["per_request"]
                return float(millionths / 1e6 + fees)
        return None

    def _rates(self, key: tuple[str, str, bool, str, str]) -> list[dict[str, Any]]:
        known: dict[str, list[dict[str, Any]]] = self.values["rates"]
        if (name := repr(key)) not in known:
            from metrics_agent.guard.resolving import rates_of

            known[name] = rates_of(key, self.values["prices"])
            cache.write(self.path, self.values)
        return known[name]

    def _is_current(self) -> bool:
        files = self.values.get("files")
        return bool(files) and self.values.get("stamp") == stamp(files or [])


def stamp(files: list[str]) -> list[str]:
    """Return what changes when one of the files or the environment does. An upgrade replaces some of the files."""
    marks = [os.environ.get("TZ", ""), os.environ.get("XDG_DATA_HOME", "")]
    for path in files:
        try:
            status = os.stat(path)
            marks.append(f"{status.st_size}:{status.st_ctime_ns}:{status.st_ino}")
        except OSError:
            marks.append("")
    return marks
