"""The SASS checker: each hazard of a function, in words, with the smallest fix."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

from gpuasm.nvidia.binary.lift import SassRoutine
from gpuasm.nvidia.hazards import check_limits, check_stalls, check_waits
from gpuasm.nvidia.hazards.check_rules import finding
from gpuasm.nvidia.hazards.timeline import Timeline
from gpuasm.program.findings import Finding


def check(routine: SassRoutine, *, is_edited: bool = True) -> list[Finding]:
    """In order of address. One mistake gives one finding, however many instructions suffer from it."""
    timeline = Timeline(routine)
    found = [
        *check_waits.mistakes(timeline),
        *(check_waits.memory_waits(routine) if is_edited else ()),
        *check_stalls.mistakes(timeline),
        *check_stalls.stale_reuses(timeline),
        *check_limits.check(timeline),
        *_undecoded(timeline),
    ]
    return sorted(dict.fromkeys(found), key=attrgetter("address"))


def check_pairs(routine: SassRoutine, path: Sequence[int] | None = None) -> list[Finding]:
    """A finding for each producer and consumer that are too close, even where several share one mistake.

    `path` lists the indices of instructions in the order in which a warp ran them, with nothing in flight
    before the first. Only that path is then checked, so no finding is a warning for fear that it may not run.
    """
    timeline = Timeline(routine, path)
    found = [
        *check_waits.pairs(timeline),
        *check_stalls.pairs(timeline),
        *check_stalls.stale_reuses(timeline),
    ]
    return found if path is not None else [*found, *check_limits.check(timeline)]


def _undecoded(timeline: Timeline) -> Iterator[Finding]:
    indices = timeline.decoded.undecoded()
    if indices:
        words = "this word is" if len(indices) == 1 else f"this word and {len(indices) - 1} more are"
        message = f"{words} no known instruction, and may use any register unseen"
        yield finding(timeline, "undecoded", "warning", message, None, indices[0])
