"""What a daily digest knows beyond its figures: what landed in git, and what the digests before it have told."""

from datetime import datetime
from typing import Literal

from msgspec import field

from reports.model.parts import Part


class Told(Part, kw_only=True):
    """Something that a digest tells. `level` and `size` are what the next digest compares with, to see it worsen."""

    key: str
    # `recalled` is told in full again because a week has begun.
    state: Literal["new", "worse", "recalled", "unchanged"]
    since: datetime
    level: int | None = None
    size: float | None = None


class Landed(Part, kw_only=True):
    """A pull request, as `#12`, or a commit, by its short hash. With several repositories, their name comes first."""

    id: str
    title: str


class Digest(Part, kw_only=True):
    # The commits that reached the default branch, without merges. None if git cannot tell, or GitHub counts instead.
    commits_landed: int | None = None
    # The largest few of them, by pull request where they have one.
    landed: list[Landed] = field(default_factory=list)
    # Whether spend is a lower bound, because a call has no price or a source was not read in full.
    is_spend_partial: bool = False
    # False if `needs_you` is turned off, so that its empty list says nothing.
    looks_for_needs: bool = True
    told: list[Told] = field(default_factory=list)
    # How each count of `swarm` that has changed differs from the last digest's.
    count_changes: dict[str, int] = field(default_factory=dict)
    # Set if that has been so since an earlier digest.
    counts_unchanged_since: datetime | None = None
    nothing_shipped_since: datetime | None = None
