"""Finds the registers that are not aligned, or that the kernel does not have."""

from collections.abc import Iterator

from gpuasm.isa.operands import Immediate
from gpuasm.nvidia.binary.lift import SassRoutine
from gpuasm.nvidia.hazards.check_rules import finding
from gpuasm.nvidia.hazards.timeline import Timeline
from gpuasm.nvidia.isa.facts import Facts
from gpuasm.nvidia.isa.registers import LAYOUT
from gpuasm.program import dataflow
from gpuasm.program.findings import Finding

_ALL_REGISTERS = LAYOUT.files["R"]
#: ptxas leaves this many registers of a count unused.
_SPARE = 2


def check(timeline: Timeline) -> Iterator[Finding]:
    """A count that is too low is one mistake, which stands at the highest register past it."""
    budget = _Budget(timeline.routine)
    highest: dict[int, tuple[int, int]] = {}
    for index, first, count, alignment in timeline.decoded.native.misplaced(budget.least - _SPARE):
        if alignment:
            message = f"{{register}} cannot start the {32 * count}-bit operand of {{consumer}}"
            fix = "use an even register" if alignment == 2 else f"use a multiple of {alignment}"
            yield finding(timeline, "register-alignment", "error", message, fix, index, register=first)
        elif first + count > _ALL_REGISTERS:
            message = (
                f"the {32 * count}-bit operand of {{consumer}} runs from {{register}} past the last register"
            )
            yield finding(
                timeline, "register-limit", "error", message, "use lower ones", index, register=first
            )
        else:
            limit, last = budget.at(index), first + count - 1
            if limit < _ALL_REGISTERS and last >= limit - _SPARE and last > highest.get(limit, (0, -1))[1]:
                highest[limit] = index, last
    for limit, (index, register) in highest.items():
        has = f"under USETMAXREG the kernel has {limit} here" if budget.counts else f"the kernel has {limit}"
        message = f"{{consumer}} uses {{register}}, which needs {register + 1 + _SPARE} registers, but {has}"
        fix = "use a lower register, or raise the count"
        rule = "register-limit" if register >= limit else "spare-registers"
        yield finding(timeline, rule, "error", message, fix, index, register=register)


class _Budget:
    """Follows the number of registers that `USETMAXREG` gives a warp, along every path.

    A function starts with the count that it declares, and where paths meet the largest count holds.
    """

    def __init__(self, routine: SassRoutine) -> None:
        self._routine = routine
        self._declared = min(routine.limits.get("R", _ALL_REGISTERS), _ALL_REGISTERS)
        #: What each `USETMAXREG` sets, by its index.
        self.counts = {index: self._count(index) for index in routine.decoded.find(_sets_count)}
        self.least = min([self._declared, *self.counts.values()])
        #: The count at the start of each block.
        self._starts: dict[int, int] = {}
        if self.counts:
            self._unknown_entries = set(routine.graph.roots[1:])
            dataflow.forward(routine.graph, self._declared, self._step, max)

    def at(self, index: int) -> int:
        if not self.counts:
            return self._declared
        graph = self._routine.graph
        number = graph.block_of(index)
        return self._after(self._starts[number], graph.blocks[number].first, index)

    def _count(self, index: int) -> int:
        last = self._routine.instruction(index).operands[-1]
        return int(last.value) if isinstance(last, Immediate) else _ALL_REGISTERS

    def _step(self, number: int, limit: int) -> int:
        if number in self._unknown_entries:
            limit = max(self._declared, *self.counts.values())
        self._starts[number] = limit
        block = self._routine.graph.blocks[number]
        return self._after(limit, block.first, block.end)

    def _after(self, limit: int, first: int, end: int) -> int:
        for index, count in self.counts.items():
            if first <= index < end:
                limit = max(limit, count) if self._routine.decoded.is_guarded(index) else count
        return limit


def _sets_count(about: Facts) -> bool:
    return about.sets_register_count
