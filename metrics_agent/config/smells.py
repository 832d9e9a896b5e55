"""The thresholds of each smell. A smell fires strictly beyond them."""

from typing import Annotated

from msgspec import Meta

from collectors.common.reading import Settings, Switch

Count = Annotated[int, Meta(ge=0, le=10**15)]
Share = Annotated[float, Meta(ge=0, le=1)]


class ContextRotation(Switch, frozen=True):
    tokens_in: Count = 1000
    output_ratio: Annotated[float, Meta(ge=0, le=1000)] = 0.10


class LoopTrap(Switch, frozen=True):
    tool_calls: Count = 10
    top_share: Share = 0.80


class ToolThrashing(Switch, frozen=True):
    tool_calls: Count = 20
    failure_share: Share = 0.30


class HighErrorRate(Switch, frozen=True):
    high_share: Share = 0.30


class MassiveSession(Switch, frozen=True):
    tokens: Count = 100_000
    api_calls: Count = 50


class RepeatedCall(Switch, frozen=True):
    repeats: Count = 4


class CacheChurn(Switch, frozen=True):
    rebuilds: Count = 3


class SmellSettings(Settings, frozen=True):
    context_rotation: ContextRotation = ContextRotation()
    loop_trap: LoopTrap = LoopTrap()
    tool_thrashing: ToolThrashing = ToolThrashing()
    high_error_rate: HighErrorRate = HighErrorRate()
    massive_session: MassiveSession = MassiveSession()
    repeated_call: RepeatedCall = RepeatedCall()
    cache_churn: CacheChurn = CacheChurn()
    runaway: Switch = Switch()
