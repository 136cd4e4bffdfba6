"""Finds the results of transcendentals that RDNA 3 may read stale for want of an `s_waitcnt_depctr`.

The rule is what LLVM's code for gfx1100 to gfx1103 keeps to: a vector instruction that closely follows one
must wait before it reads the result.
"""

import re
from collections.abc import Iterator

from gpuasm.amd.hazards.rules import TRANSCENDENTAL
from gpuasm.amd.hazards.words import Code, Hazard
from gpuasm.amd.isa.processors import Processor
from gpuasm.amd.isa.registers import LAYOUT, VECTOR
from gpuasm.program.graph import Graph

#: The result is safe to read once this many vector instructions lie between, or this many transcendentals.
_VECTOR_DISTANCE, _TRANSCENDENTAL_DISTANCE = 6, 2
_WAITING_UNITS = "vmem", "lds", "export"
#: The field `va_vdst` starts at this bit, and waits where it is zero.
_WAIT, _FIELD_START = "s_waitcnt_depctr", 12
_HALF_RESULT = re.compile(r"\S+ (v\d+\.)([lh])")


def is_affected(chip: Processor) -> bool:
    return chip.version[:2] == (11, 0)


def hazards(code: Code, graph: Graph) -> list[Hazard]:
    """One for each wait that is missing, which serves the readers after it too."""
    producers = set(code.where(TRANSCENDENTAL))
    paths = [path for producer in producers for path in _close_readers(code, graph, producers, producer)]
    found: dict[int, Hazard] = {}
    for producer, *others in sorted(paths, key=lambda path: (path[-1], path[0])):
        if found.keys().isdisjoint(others):
            name = LAYOUT.members(code.words[producer].written & code.words[others[-1]].read & VECTOR)[0]
            reason, remedy = "before {} is known to have written it", (f"{_WAIT} depctr_va_vdst(0)",)
            found[others[-1]] = Hazard(others[-1], producer, name, "reads", "wait", reason, remedy, "warning")
    return list(found.values())


def _close_readers(code: Code, graph: Graph, producers: set[int], producer: int) -> Iterator[list[int]]:
    """Each path of vector instructions from the producer to the first that reads its result too soon."""
    result, seen = code.words[producer].written & VECTOR, set[tuple[int, int, int]]()
    stack = [(graph.block_of(producer), producer + 1, [producer], 0)]
    while stack:
        number, start, path, slow = stack.pop()
        block = graph.blocks[number]
        for index in range(start, block.end):
            word = code.words[index]
            operation = word.operation
            if operation.unit == "valu":
                path, slow = [*path, index], slow + (index in producers)
                if word.read & result and not _reads_other_half(code.words[producer].text, word.text):
                    yield path
                    break
                if len(path) > _VECTOR_DISTANCE or slow == _TRANSCENDENTAL_DISTANCE:
                    break
            elif operation.unit in _WAITING_UNITS or (
                operation.name == _WAIT and not word.immediate >> _FIELD_START
            ):
                break
        else:
            for successor in () if block.kind == "call" and block.escapes else block.successors:
                if (state := (successor, len(path), slow)) not in seen:
                    seen.add(state)
                    stack.append((successor, graph.blocks[successor].first, path, slow))


def _reads_other_half(producer: str, consumer: str) -> bool:
    if not (half := _HALF_RESULT.match(producer)):
        return False
    sources = consumer if "mac_" in consumer else consumer.partition(",")[2]
    return half[1] in sources and half[1] + half[2] not in sources
