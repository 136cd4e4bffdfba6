"""Which registers hold a value that some path still reads."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import or_
from types import MappingProxyType
from typing import NamedTuple

from gpuasm.program import dataflow
from gpuasm.program.graph import Graph
from gpuasm.program.registers import Layout


class Usage(NamedTuple):
    """A routine's registers, as masks of `layout`, by the index of the instruction."""

    layout: Layout
    read: Sequence[int]
    written: Sequence[int]
    #: The written registers whose old value is gone: none under a predicate, or where only a part is written.
    replaced: Sequence[int]
    #: What unknown code may read, where a block escapes.
    escaping: int
    #: On AMD, lanes *sleep* while `exec` has them off, and the saved mask that brings them back is their
    #: *note*. For each instruction that may wake lanes, this has the registers that hold the note.
    wakes: Mapping[int, int] = MappingProxyType({})
    #: The registers that have a value in each lane.
    per_lane: int = 0
    #: Whether the mask that an instruction writes has only lanes that are active there.
    notes_active_lanes: Callable[[int], bool] = lambda index: True


#: The live registers; and by note, the registers that its sleeping lanes will need.
_State = tuple[int, dict[int, int]]


def live(graph: Graph, usage: Usage) -> list[int]:
    """For each instruction, the registers that are not free there: those live before it, or written by it.

    A write leaves a sleeping lane's value alone. So what is live where lanes wake stays live back to the
    instruction that noted them, whatever is written between. A note that is computed from other masks is
    followed back to those.
    """
    read, written, replaced, wakes = usage.read, usage.written, usage.replaced, usage.wakes
    taken = [0] * len(read)
    nowhere = 1 << len(usage.layout.names)  # a note that no instruction writes

    def step(number: int, state: _State) -> _State:
        block = graph.blocks[number]
        mask, asleep = state
        if block.escapes:
            mask |= usage.escaping
        notes, held = reduce(or_, asleep, 0), reduce(or_, asleep.values(), 0)
        for index in range(block.end - 1, block.first - 1, -1):
            if notes and (noted := replaced[index] & ~read[index] & notes):
                needed = reduce(or_, (kept for note, kept in asleep.items() if note & noted))
                mask |= needed
                asleep = {note: kept for note, kept in asleep.items() if not note & noted}
                if not usage.notes_active_lanes(index):
                    sources = read[index] or nowhere
                    asleep[sources] = asleep.get(sources, 0) | needed
                notes, held = reduce(or_, asleep, 0), reduce(or_, asleep.values(), 0)
            if note := wakes.get(index):
                asleep = asleep | {note: asleep.get(note, 0) | mask & usage.per_lane}
                notes, held = notes | note, held | asleep[note]
            mask = mask & ~replaced[index] | read[index]
            taken[index] = mask | held | written[index]
        return mask, asleep

    dataflow.backward(graph, (0, dict[int, int]()), step, _join)
    return taken


def _join(first: _State, second: _State) -> _State:
    (mask, asleep), (other_mask, other_asleep) = first, second
    added = {note: kept | asleep.get(note, 0) for note, kept in other_asleep.items()}
    return mask | other_mask, asleep | added
