"""How many copies of a kernel fit a processor at once, what limits that, and what would gain one more."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

#: The size of a block where neither the user nor the kernel tells it.
USUAL_THREADS = 256


@dataclass(frozen=True)
class Occupancy:
    """NVIDIA's measure is `blocks`, and AMD's is `waves`. Both are 0 for a launch that cannot start."""

    #: The size of a block, and whether that is only `USUAL_THREADS`.
    threads: int
    is_assumed: bool
    #: The blocks on an SM; or the workgroups on a compute unit, or on a pair of them in WGP mode.
    blocks: int
    #: The warps on an SM, or the waves on a SIMD; and the most that the hardware holds.
    waves: int
    most_waves: int
    #: Which of `blocks` and `waves` is the vendor's measure. The next three are in terms of it.
    measure: str
    #: What each resource would allow by itself, and the one that allows the least.
    limits: Mapping[str, int]
    limiter: str
    #: The next step, and how much less of each resource gains it. None and empty if nothing does.
    next: int | None
    to_free: Mapping[str, int]

    def __str__(self) -> str:
        return spell(self.measure, getattr(self, self.measure))


class Limit(NamedTuple):
    """A resource, how much of it a kernel needs, and the occupancy that any amount allows."""

    name: str
    need: int
    allows: Callable[[int], int]


class Bound(NamedTuple):
    """The fields of an `Occupancy` that follow from the limits alone."""

    limits: dict[str, int]
    limiter: str
    next: int | None
    to_free: dict[str, int]

    @property
    def level(self) -> int:
        return self.limits[self.limiter]


def fixed(name: str, level: int) -> Limit:
    """A limit that no change to the code can lift."""
    return Limit(name, 0, lambda need: level)


def bound(limits: Sequence[Limit]) -> Bound:
    """Combines the limits. Of those that allow equally little, the first is the limiter."""
    levels = {each.name: each.allows(each.need) for each in limits}
    limiter = min(levels, key=levels.__getitem__)
    to_free = {each.name: _surplus(each, levels[limiter]) for each in limits}
    if any(to_free[each.name] > each.need for each in limits):
        return Bound(levels, limiter, None, {})
    following = min(each.allows(each.need - to_free[each.name]) for each in limits)
    return Bound(levels, limiter, following, {name: amount for name, amount in to_free.items() if amount})


def _surplus(limit: Limit, level: int) -> int:
    """How much of a resource must be freed to allow more than `level`. Above `need` if no amount does."""
    amounts = range(limit.need + 1)
    return bisect_left(amounts, True, key=lambda freed: limit.allows(limit.need - freed) > level)


def spell(measure: str, level: int) -> str:
    noun = measure.removesuffix("s") if level == 1 else measure
    return f"{level} {noun} {'an SM' if measure == 'blocks' else 'a SIMD'}"
