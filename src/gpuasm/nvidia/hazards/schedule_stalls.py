"""Lengthens stalls until each result of fixed latency is ready."""

from collections.abc import Iterator, Sequence

from gpuasm.nvidia.hazards.prefixes import DRAIN, Prefixes
from gpuasm.nvidia.hazards.timeline import MAX_STALL, SCOREBOARD_DELAY, Dependence
from gpuasm.nvidia.hazards.timing import UNKNOWN_LATENCY
from gpuasm.nvidia.isa.registers import LAYOUT
from gpuasm.program.findings import Edit

#: The longest stall that does not yield, which `.reuse` needs.
_MAX_KEPT_STALL = 11
#: The reuse cache keeps a register for at most this many instructions.
_REUSE_REACH = 4


def set_stalls(prefixes: Prefixes, *, everywhere: bool) -> None:
    """Mends the paths through a fresh line; or `everywhere`, all."""
    timeline = prefixes.timeline

    def is_ours(path: Sequence[int]) -> bool:
        return everywhere or not prefixes.fresh.isdisjoint(path)

    for keeper, writer, consumer, register in timeline.native.stale_reuses():
        if is_ours(range(keeper, consumer + 1)):
            prefixes.drop_reuse(
                keeper, f"{LAYOUT.names[register]} is overwritten at {timeline.address(writer):#x}"
            )
    for index in timeline.native.hasty_waits():
        if is_ours([index, index + 1]) or index in prefixes.reasons or index + 1 in prefixes.reasons:
            prefixes.set_stall(index, SCOREBOARD_DELAY, "the next line waits for its scoreboard")

    changed = True
    while changed:
        tight = [each for each in timeline.tight(to_schedule=True) if is_ours(each.path)]
        # What a loop carries back comes last, when the stalls of its body already count towards it.
        tight.sort(key=lambda each: (each.path[-1] <= each.path[0], each.path[-1]))
        changed = False
        for each in tight:
            changed |= _lengthen(prefixes, each)
        if not changed:
            for each in tight:
                # Where the longest stalls are too short, the producer drains, as in unoptimised code.
                if _missing(prefixes, each) > 0:
                    changed |= prefixes.drain(each.path[0], _not_ready(prefixes, each))


def keep_clear_of(prefixes: Prefixes, undecoded: Sequence[int]) -> list[Edit]:
    """Keeps the registers of fresh lines away from those that undecoded words may use. Gives the refusals."""
    timeline = prefixes.timeline
    refusals = []
    for word in undecoded:
        reason = f"the word at {timeline.address(word):#x} is no known instruction, and may use any register"
        earlier = range(max(word - _REUSE_REACH, 0), word)
        for keeper in earlier:
            if not prefixes.fresh.isdisjoint(range(keeper + 1, word)):
                prefixes.drop_reuse(keeper, reason)
        for *path, user in _paths_to_fresh_users(prefixes, word):
            if _spread(prefixes, path, _lack(prefixes, path, UNKNOWN_LATENCY), reason) > 0:
                message = f"this line cannot be scheduled, because {reason}; put a `NOP` between the two"
                refusals.append(Edit(timeline.address(user), b"", message=message, severity="error"))
    return refusals


def _paths_to_fresh_users(prefixes: Prefixes, start: int) -> Iterator[list[int]]:
    """From an instruction to each first fresh line with registers, if that comes within the longest stall."""
    timeline = prefixes.timeline
    pending = [[start]]
    least_lack = dict[int, int]()
    while pending:
        path = pending.pop()
        lack, last = _lack(prefixes, path, UNKNOWN_LATENCY), path[-1]
        if lack <= least_lack.get(last, 0):
            continue
        least_lack[last] = lack
        for index in timeline.following(last):
            if index in prefixes.fresh and timeline.decoded.native.operands(index):
                yield [*path, index]
            else:
                pending.append([*path, index])


def _lengthen(prefixes: Prefixes, dependence: Dependence) -> bool:
    missing = _missing(prefixes, dependence)
    if missing <= 0:
        return False
    path, reason = dependence.path[:-1], _not_ready(prefixes, dependence)
    if _spread(prefixes, path, missing, reason) < missing:
        return True
    # A line with `.reuse` cannot have the longest stalls.
    if _lack(prefixes, path, dependence.latency.likely) > 0:
        return any(prefixes.drop_reuse(index, reason) for index in path)
    return False


def _spread(prefixes: Prefixes, path: Sequence[int], missing: int, reason: str) -> int:
    """Adds cycles to the stalls of a path, and gives those that found no room.

    It stalls as late as can be, where the time serves other results too; and on fresh lines first.
    """
    latest_first = path[::-1]
    for index in sorted(latest_first, key=lambda index: index not in prefixes.fresh):
        if missing <= 0:
            break
        stall = prefixes.stall(index)
        for limit in MAX_STALL, _MAX_KEPT_STALL:
            if stall < limit and prefixes.set_stall(index, min(stall + missing, limit), reason):
                missing -= prefixes.stall(index) - stall
                break
    return missing


def _missing(prefixes: Prefixes, dependence: Dependence) -> int:
    path = dependence.path
    # Between two lines that had prefixes, their author's distance holds unless it is likely to be wrong.
    is_fresh = path[0] in prefixes.fresh or path[-1] in prefixes.fresh
    return _lack(prefixes, path[:-1], dependence.latency.safe if is_fresh else dependence.latency.likely)


def _lack(prefixes: Prefixes, path: Sequence[int], needed: int) -> int:
    """How far the stalls of a path fall short."""
    stalls = [prefixes.stall(index) for index in path]
    return 0 if DRAIN in stalls else needed - sum(stalls)


def _not_ready(prefixes: Prefixes, dependence: Dependence) -> str:
    address = prefixes.timeline.address(dependence.path[-1])
    return f"{LAYOUT.names[dependence.register]} is not ready for {address:#x}"
