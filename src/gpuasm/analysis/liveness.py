"""Which registers hold a value that some path still reads."""

from collections.abc import Sequence
from operator import or_
from typing import NamedTuple

from gpuasm.analysis import dataflow
from gpuasm.analysis.graph import Graph
from gpuasm.analysis.registers import Layout


class Usage(NamedTuple):
    """A routine's registers, as masks of `layout`, by the index of the instruction."""

    layout: Layout
    read: Sequence[int]
    written: Sequence[int]
    #: The written registers whose old value is gone: none under a predicate, or where only a part is written.
    replaced: Sequence[int]
    #: What unknown code may read, where a block escapes.
    escaping: int


def live(graph: Graph, usage: Usage) -> list[int]:
    """For each instruction, the registers that are not free there: those live before it, or written by it."""
    read, written, replaced = usage.read, usage.written, usage.replaced
    taken = [0] * len(read)

    def step(number: int, mask: int) -> int:
        block = graph.blocks[number]
        if block.escapes:
            mask |= usage.escaping
        for index in range(block.end - 1, block.first - 1, -1):
            mask = mask & ~replaced[index] | read[index]
            taken[index] = mask | written[index]
        return mask

    dataflow.backward(graph, 0, step, or_)
    return taken
