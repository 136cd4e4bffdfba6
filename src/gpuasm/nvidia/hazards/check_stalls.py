"""Finds the stalls that are too short, and the stale values in the reuse cache."""

from collections.abc import Iterator
from dataclasses import dataclass

from gpuasm.nvidia.hazards.check_rules import Severity, finding, verb_for
from gpuasm.nvidia.hazards.timeline import MAX_STALL, SCOREBOARD_DELAY, Dependence, Timeline
from gpuasm.nvidia.isa.registers import LAYOUT
from gpuasm.program.findings import Finding


@dataclass
class _Shortage:
    """Dependences that one longer stall would mend."""

    #: The one that is reported.
    first: Dependence
    #: The instructions that lie on the paths of all of them, in order, and the most cycles that any lacks.
    shared: list[int]
    missing: int
    #: Whether the finding of a hasty wait stands for it.
    is_hasty: bool = False


def pairs(timeline: Timeline) -> Iterator[Finding]:
    worst = {(each.path[0], each.path[-1]): each for each in sorted(timeline.tight(), key=_gravity)}
    for each in worst.values():
        yield _finding(timeline, _Shortage(each, each.path[:-1], _missing(each)))
    for index in timeline.native.hasty_waits():
        yield _hasty_wait(timeline, index)


def mistakes(timeline: Timeline) -> Iterator[Finding]:
    """One short stall brings every reader of every result before it too early."""
    shortages: list[_Shortage] = []
    mended_by: dict[int, _Shortage] = {}
    for each in sorted(timeline.tight(), key=_precedence):
        stalling = each.path[:-1]
        known = next((mended_by[index] for index in reversed(stalling) if index in mended_by), None)
        if known:
            for index in set(known.shared).difference(stalling):
                del mended_by[index]
            known.shared = [index for index in known.shared if index in stalling]
            known.missing = max(known.missing, _missing(each))
        else:
            shortages.append(_Shortage(each, stalling, _missing(each)))
            mended_by.update(dict.fromkeys(stalling, shortages[-1]))
    for index in timeline.native.hasty_waits():
        shortage = mended_by.get(index)
        if not shortage or (_is_certain(shortage.first) and _site(timeline, shortage) != index):
            yield _hasty_wait(timeline, index)
        elif not _is_certain(shortage.first):
            shortage.is_hasty = True
            yield _hasty_wait(timeline, index, min(1 + shortage.missing, MAX_STALL))
    for shortage in shortages:
        if not shortage.is_hasty:
            yield _finding(timeline, shortage)


def _is_certain(dependence: Dependence) -> bool:
    return dependence.cycles < dependence.latency.certain


def _missing(dependence: Dependence) -> int:
    return dependence.latency.likely - dependence.cycles


def _gravity(dependence: Dependence) -> tuple[bool, int]:
    return _is_certain(dependence), _missing(dependence)


def _precedence(dependence: Dependence) -> tuple[bool, int, int, int]:
    """Errors come first, so that no warning hides one. The shortest path tells best where the mistake is."""
    return not _is_certain(dependence), len(dependence.path), dependence.path[-1], -_missing(dependence)


def _site(timeline: Timeline, shortage: _Shortage) -> int:
    """The last instruction whose stall has room for the missing cycles, or else the last."""
    for index in reversed(shortage.shared):
        if timeline.control(index).stall + shortage.missing <= MAX_STALL:
            return index
    return shortage.shared[-1]


def _finding(timeline: Timeline, shortage: _Shortage) -> Finding:
    each, site = shortage.first, _site(timeline, shortage)
    verb = verb_for(timeline, each.path[-1], each.register, each.producer_writes, each.consumer_writes)
    deed = "writes" if each.producer_writes else "reads"
    need = "needs" if _is_certain(each) else "seems to need"
    cycles = "1 cycle" if each.cycles == 1 else f"{each.cycles} cycles"
    message = f"{{consumer}} {verb} {{register}} {cycles} after {{producer}} {deed} it"
    message += f", and {need} {each.latency.likely}"
    stall, place = timeline.control(site).stall + shortage.missing, f"{timeline.address(site):#x}"
    if stall <= MAX_STALL:
        fix = f"raise the stall at {place} to S{stall:02}"
    else:
        fix = f"put {shortage.missing} more cycles of stall after {place}, on `NOP`s if need be"
    severity: Severity = "error" if _is_certain(each) else "warning"
    return finding(
        timeline, "short-stall", severity, message, fix, each.path[-1], each.path[0], each.register
    )


def _hasty_wait(timeline: Timeline, index: int, stall: int = SCOREBOARD_DELAY) -> Finding:
    message = "{consumer} waits for the scoreboard of {producer} before that is set"
    fix = f"raise the stall at {timeline.address(index):#x} to S{stall:02}"
    return finding(timeline, "hasty-wait", "error", message, fix, index + 1, index)


def stale_reuses(timeline: Timeline) -> Iterator[Finding]:
    message = "{consumer} takes the old {register} from the reuse cache, although {producer} overwrites it"
    for keeper, writer, consumer, register in timeline.native.stale_reuses():
        fix = f"remove `.reuse` from {LAYOUT.names[register]} at {timeline.address(keeper):#x}"
        yield finding(timeline, "stale-reuse", "error", message, fix, consumer, writer, register)
