"""Compares a replay through the runtime with sending everything."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from benchmarks.runtime_replay.replay import Bills
from benchmarks.runtime_replay.sessions import Session


@dataclass(frozen=True)
class Comparison:
    sessions: Sequence[Session]
    everything: Bills
    trimmed: Bills

    def total(self, name: str, bills: Bills | None = None) -> float:
        return float(sum(getattr((bills or self.trimmed)[session.id], name) for session in self.sessions))

    def ratio(self, name: str = "usd") -> float:
        return self.total(name) / self.total(name, self.everything)

    @property
    def worst(self) -> tuple[float, str]:
        return max((self.trimmed[each.id].usd / self.everything[each.id].usd, each.id) for each in self.sessions)

    @property
    def refusals(self) -> Counter[str]:
        return sum((self.trimmed[session.id].refusals for session in self.sessions), Counter())

    def recorded_ratio(self, bills: Bills | None = None) -> float:
        """Return the cost by the runtime's own record, as a multiple of what it says that everything costs."""
        return self.total("recorded_after", bills) / self.total("recorded_before", bills)

    def groups(self) -> Iterator[tuple[str, "Comparison"]]:
        named = {
            "all": list(self.sessions),
            "development": [session for session in self.sessions if not session.is_held_out],
            "held out": [session for session in self.sessions if session.is_held_out],
        }
        for session in self.sessions:
            named.setdefault(session.team, []).append(session)
        return ((name, Comparison(own, self.everything, self.trimmed)) for name, own in named.items() if own)

    def __str__(self) -> str:
        counts = ("searches", "tools_not_found", "rereads", "requests_with_dropped_turns", "failures")
        return (
            f"n={len(self.sessions)}, ${self.total('usd', self.everything):.0f}, tokens {self.ratio('tokens'):.3f}, "
            f"own record {self.recorded_ratio():.3f}, worst {self.worst[0]:.3f} ({self.worst[1][:8]}), "
            + "".join(f"{name.replace('_', ' ')} {self.total(name):.0f}, " for name in counts)
            + f"refused {dict(self.refusals) or 0}"
        )


def recorded_prompt_usd(sessions: Sequence[Session]) -> dict[str, float]:
    """Return each session's recorded prompt cost in USD. Output is left out, as its recorded counts are too low."""
    return {
        session.id: sum(step.recorded._replace(output=0).usd(step.model) for step in session.steps)
        for session in sessions
    }
