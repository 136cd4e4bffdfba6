"""Finds the copies of the program counter that only a prefetch uses. A stale prefetch costs only time."""

from gpuasm.amd.binary.lift import AmdRoutine
from gpuasm.amd.isa import facts
from gpuasm.program import dataflow


def only_prefetches(routine: AmdRoutine, start: int) -> bool:
    """Whether what the instruction `start` writes, and all that is computed from it, reaches nothing else."""
    mnemonics = routine.codec.mnemonics
    has_prefetch = any(facts.may_prefetch(mnemonics[form]) for form in routine.used_forms)
    if not has_prefetch or not routine.operation(start).reads_pc:
        return False
    graph, usage = routine.graph, routine.usage
    is_used = False

    def step(number: int, derived: int) -> int:
        """`derived` is the mask of the registers that may hold something computed from the counter."""
        nonlocal is_used
        block = graph.blocks[number]
        for index in range(block.first, block.end):
            if usage.read[index] & derived:
                operation = routine.operation(index)
                is_arithmetic = (
                    operation.unit == "salu" and not operation.has_effects and usage.written[index]
                )
                is_used |= not is_arithmetic and operation.access != "prefetch"
                derived |= usage.written[index]
            elif index == start:
                derived |= usage.written[index]
            else:
                derived &= ~usage.replaced[index]
        is_used |= block.escapes and bool(derived)
        return derived

    dataflow.forward(graph, 0, step, int.__or__)
    return not is_used
