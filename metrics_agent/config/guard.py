"""The caps at which the hook stops a session."""

from typing import Annotated

from msgspec import Meta

from collectors.common.reading import Settings

Cap = Annotated[float, Meta(gt=0, le=1e12, extra={"unit": "$"})]


class GuardSettings(Settings, frozen=True):
    session_usd: Cap | None = None
    task_usd: Cap | None = None
    daily_usd: Cap | None = None
    stop_runaways: bool = True

    @property
    def has_caps(self) -> bool:
        return bool(self.session_usd or self.task_usd or self.daily_usd)
