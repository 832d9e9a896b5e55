"""Flat-rate plans: what is paid each month for an agent, whatever it uses."""

from datetime import date
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from msgspec import Meta, defstruct, structs

from collectors.common.reading import Settings
from collectors.registry import runtimes_where


class Plan(Settings, frozen=True):
    bare_key: ClassVar[str] = "monthly_usd"

    # For one seat.
    monthly_usd: Annotated[float, Meta(ge=0, le=1e6, extra={"unit": "$"})]
    seats: Annotated[int, Meta(ge=1, le=1_000_000)] = 1
    # The first day that is paid for.
    since: date | None = None

    @classmethod
    def complete(cls, given: dict[str, Any]) -> dict[str, Any]:
        if (since := given.get("since")) and not 1971 <= since.year < 3000:
            raise ValueError(f"has a `since` in the year {since.year}. Write the day on which the plan began.")
        return given


class _Plans(Settings, frozen=True):
    def by_agent(self) -> dict[str, Plan]:
        return {agent: plan for agent, plan in structs.asdict(self).items() if plan}


if TYPE_CHECKING:
    PlanSettings = _Plans
else:
    # One entry for each agent, so that a wrong name is an error that suggests the right one.
    PlanSettings = defstruct(
        "PlanSettings",
        [(agent, Plan | None, None) for agent in runtimes_where(lambda log: True)],
        bases=(_Plans,),
        module=__name__,
    )
