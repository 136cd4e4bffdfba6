"""Holds the asynchronous copies of an edited function to the waits that its original had."""

from collections.abc import Iterator

from gpuasm.isa.operands import Immediate, Register
from gpuasm.nvidia.binary.lift import SassRoutine
from gpuasm.nvidia.hazards.check_rules import finding
from gpuasm.nvidia.hazards.timeline import Timeline
from gpuasm.nvidia.isa.facts import Facts
from gpuasm.program import copies
from gpuasm.program.findings import Finding

#: The largest count of a scoreboard.
_DEPTH = 63


def late(original: SassRoutine, edited: SassRoutine) -> Iterator[Finding]:
    if not original.decoded.find(_commits) or not edited.decoded.find(_is_copy):
        return
    timeline = Timeline(edited)
    former_scoreboard = _scoreboard(Timeline(original), 0)
    scoreboard = _scoreboard(timeline, former_scoreboard)
    old = _queue(original, former_scoreboard)
    new = _queue(edited, scoreboard)
    # Scheduling may drop a wait mask of the original that was there for a register, so only the edit's count.
    masked = [index for index in range(edited.count) if timeline.control(index).wait_mask >> scoreboard & 1]
    new = new._replace(waits={**new.waits, **dict.fromkeys(masked, 0)})
    for user, copy, age, is_sure in copies.late_copies(old, new):
        deed = "lets other warps read" if user in new.barriers else "may access"
        message = f"{{consumer}} {deed} shared memory before {{producer}} has written it"
        if is_sure:
            message += ", unlike in the original"
        fix = f"put `DEPBAR.LE SB{scoreboard}, {max(age, 0):#x}` before it"
        if age < 0:
            fix = f"commit the copy with `LDGDEPBAR`, and {fix}"
        yield finding(timeline, "copy-wait", "error" if is_sure else "warning", message, fix, user, copy)


def _scoreboard(timeline: Timeline, default: int) -> int:
    """The one that counts the groups of copies."""
    barriers = (timeline.control(index).write_barrier for index in timeline.decoded.find(_commits))
    return next((barrier for barrier in barriers if barrier is not None), default)


def _queue(routine: SassRoutine, scoreboard: int) -> copies.Queue:
    find = routine.decoded.find
    waits = {}
    for index in find(_waits):
        match routine.instruction(index).operands:
            case [Register(file="SB", number=number), count, *_] if number == scoreboard:
                waits[index] = int(count.value) if isinstance(count, Immediate) else 0
    started, counted = set(find(_is_copy)), set(find(_commits))
    return copies.Queue(routine, started, counted, waits, _DEPTH, set(find(_is_access)), set(find(_meets)))


def _is_copy(about: Facts) -> bool:
    """Bulk copies, which have a unit of their own, signal a barrier in memory instead."""
    return about.asynchronous and about.unit == "memory" and about.loads == "global"


def _commits(about: Facts) -> bool:
    return about.commits == "write_barrier"


def _waits(about: Facts) -> bool:
    return about.waits_by_operand


def _is_access(about: Facts) -> bool:
    return "shared" in (about.loads, about.stores) and not _is_copy(about)


def _meets(about: Facts) -> bool:
    return about.meets
