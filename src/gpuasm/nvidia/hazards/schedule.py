"""Gives SASS instructions their scoreboards, waits and stalls. Nothing is moved, added or removed.

Each step asks the checker's own searches what is still wrong, and mends that. Scheduling only ever grows,
so the steps end.
"""

from collections.abc import Iterable

from gpuasm.nvidia.binary import flow
from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE
from gpuasm.nvidia.binary.lift import SassRoutine
from gpuasm.nvidia.hazards import schedule_memory, schedule_stalls
from gpuasm.nvidia.hazards.prefixes import Prefixes
from gpuasm.nvidia.hazards.schedule_waits import Scoreboards
from gpuasm.nvidia.hazards.timeline import Timeline
from gpuasm.program.findings import Edit, Omitted

_KEPT = "this word is no known instruction, so the lines of its function keep the prefixes that they have"


def schedule(routine: SassRoutine, omitted: Omitted) -> list[Edit]:
    """Works out what the source has left out, and changes other lines only where it must."""
    edits: list[Edit] = []
    if omitted.hidden:
        from gpuasm.nvidia.hazards import descriptors

        edits = descriptors.derive(routine, _indices(routine, omitted.hidden), omitted.may_default)
        routine = _edited(routine, edits)
    if omitted.prefixes or omitted.afresh:
        edits += _prefixes(routine, _indices(routine, omitted.prefixes), omitted.afresh)
    return edits


def _prefixes(routine: SassRoutine, unprefixed: set[int], afresh: bool) -> list[Edit]:
    decoded = routine.decoded
    undecoded = flow.undecoded_code(decoded)
    # The timing around a word that may use any register cannot be worked out again.
    fresh = set(range(len(decoded))) if afresh and not undecoded else unprefixed
    timeline = Timeline(routine)
    prefixes = Prefixes(timeline, fresh.difference(decoded.undecoded()))
    borders = _borders(prefixes) if undecoded else []

    scoreboards = Scoreboards(prefixes, unprefixed)
    scoreboards.clear()
    schedule_memory.order(prefixes)
    if undecoded:
        schedule_memory.fence_off(prefixes, borders)
    scoreboards.set_barriers()
    scoreboards.set_waits()

    for index in borders:
        prefixes.drain(index, "")
    refusals = schedule_stalls.keep_clear_of(prefixes, undecoded)
    schedule_stalls.set_stalls(prefixes, everywhere=afresh)

    edits = [*prefixes.edits(), *refusals]
    if afresh and undecoded:
        edits.append(Edit(timeline.address(undecoded[0]), timeline.bytes(undecoded[0]), message=_KEPT))
    return edits


def _borders(prefixes: Prefixes) -> list[int]:
    """The fresh lines after which one that is not fresh may run."""
    fresh = prefixes.fresh
    return [index for index in sorted(fresh) if not fresh.issuperset(prefixes.timeline.following(index))]


def _indices(routine: SassRoutine, addresses: Iterable[int]) -> set[int]:
    """A line that data has pushed off the grid of words is no instruction of the function."""
    places = (divmod(address - routine.address, INSTRUCTION_SIZE) for address in addresses)
    return {index for index, rest in places if not rest}


def _edited(routine: SassRoutine, edits: Iterable[Edit]) -> SassRoutine:
    data = bytearray(routine.data)
    for edit in edits:
        offset = edit.address - routine.address
        data[offset : offset + len(edit.data)] = edit.data
    return routine if data == routine.data else routine.with_data(bytes(data))
