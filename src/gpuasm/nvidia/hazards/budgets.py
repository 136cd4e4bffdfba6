"""Follows the number of registers that `USETMAXREG` gives a warp, along every path."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE
from gpuasm.nvidia.binary.search import Code
from gpuasm.nvidia.hazards.program import Program
from gpuasm.nvidia.isa.registers import LAYOUT
from gpuasm.program import dataflow

_ALL_REGISTERS = LAYOUT.files["R"]
_COUNT = re.compile(r"\b0x[0-9a-f]+$")


class Excess(NamedTuple):
    """An instruction uses a register that it has on no path."""

    instruction: int
    register: int
    limit: int


def excesses(program: Program, spare: int = 0) -> Iterator[Excess]:
    """A function starts with the count that it declares, and where paths meet the largest count holds.

    The last `spare` registers of each count are not to be used.
    """
    routine, graph = program.routine, program.graph
    declared = min(routine.limits.get("R", _ALL_REGISTERS), _ALL_REGISTERS)
    setters = {
        offset // INSTRUCTION_SIZE: program.text(offset // INSTRUCTION_SIZE)
        for offset in Code(routine.codec, routine.data).find("USETMAXREG")
    }
    counts = {
        index: int(found[0], 16) if (found := _COUNT.search(text)) else _ALL_REGISTERS
        for index, text in setters.items()
    }

    def after(limit: int, first: int, end: int) -> int:
        for index, count in counts.items():
            if first <= index < end:
                limit = max(limit, count) if setters[index].startswith("@") else count
        return limit

    def step(number: int, limit: int) -> int:
        # Only the first block is known to start the function.
        limit = max(declared, *counts.values()) if number and number in graph.roots else limit
        starts[number] = limit
        return after(limit, graph.blocks[number].first, graph.blocks[number].end)

    starts: dict[int, int] = {}
    if counts:
        dataflow.forward(graph, declared, step, max)
    for index, first, count, alignment in program.code.misplaced(min([declared, *counts.values()]) - spare):
        number = graph.block_of(index)
        limit = after(starts.get(number, declared), graph.blocks[number].first, index)
        if not alignment and limit - spare < first + count <= _ALL_REGISTERS and limit < _ALL_REGISTERS:
            yield Excess(index, first + count - 1, limit)
