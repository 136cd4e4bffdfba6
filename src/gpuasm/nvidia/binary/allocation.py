"""Which registers a name may have in SASS: see `program.allocation.rules`."""

from collections.abc import Iterator
from functools import partial

from gpuasm.isa.instruction import Instruction
from gpuasm.isa.operands import Register
from gpuasm.nvidia.binary import behaviour
from gpuasm.nvidia.binary.calls import reach
from gpuasm.nvidia.binary.lift import SassRoutine
from gpuasm.nvidia.isa import facts
from gpuasm.nvidia.isa.registers import LAYOUT
from gpuasm.program.allocation.rules import Rules, Spread

#: A kernel's count includes two registers past the highest that it names.
_GENERAL = (1 << 253) - 1
#: ptxas leaves the first four to the driver.
_UNIFORM = (1 << 63) - (1 << 4)
_PREDICATES = (1 << 7) - 1
_STACK_POINTER = 1 << 1
#: The first descriptor that a global access takes where its text names none.
_DEFAULT_DESCRIPTOR = 0b11 << 4
#: A bank gives two registers a cycle.
_BANKS, _PORTS = 2, 2
_SCRATCH = (
    LAYOUT.mask(f"R{number}" for number in (0, *range(3, 16)))
    | LAYOUT.mask(f"UR{number}" for number in range(4, 8))
    | LAYOUT.file_mask("P")
)


def rules(routine: SassRoutine) -> Rules:
    usable = {"R": _GENERAL, "UR": _UNIFORM, "P": _PREDICATES, "UP": _PREDICATES}
    # A debugger and any callee take R1 for the stack pointer, also where nothing reads it.
    if not routine.is_kernel or routine.callees or routine.find("CALL") or _loads_stack_pointer(routine):
        usable["R"] &= ~_STACK_POINTER
    if routine.has_context_fields:
        usable["UR"] &= ~(_DEFAULT_DESCRIPTOR | _descriptors(routine))
    return Rules(
        uses=partial(behaviour.uses, routine.codec),
        usable=usable,
        alignment=_alignment,
        reads_late=_reads_late,
        spreads=_spreads,
        scratch=_SCRATCH,
        callees=_callees(routine),
        shared_files=("UR", "UP"),
    )


def _callees(routine: SassRoutine) -> list[str] | None:
    """A function also names itself to make a return address, which is no call."""
    names = behaviour.callees(routine)
    if names is None or not routine.module:
        return names
    if any(behaviour.callees(each) is None for each in routine.callees):
        return None
    graph = routine.module.direct_callees
    is_recursive = routine.own.symbol in reach(graph.get(routine.own.symbol, ()), graph)
    return [name for name in names if name != routine.name or is_recursive]


def _loads_stack_pointer(routine: SassRoutine) -> bool:
    """No stand-in is R1."""
    return any("R1" in routine.instruction(index).regs_write for index in range(min(routine.count, 8)))


def _descriptors(routine: SassRoutine) -> int:
    """A new line may be given any hidden descriptor of the routine, even after its last old use."""
    mask = 0
    for index in routine.find(*facts.having(lambda known: known.uses_descriptor)):
        instruction = routine.instruction(index)
        printed = {each.name for each in instruction.operands if isinstance(each, Register)}
        for name in instruction.regs_read - printed:
            if name.startswith("UR"):
                mask |= 1 << LAYOUT.bits[name] - LAYOUT.ranges["UR"][0]
    return mask


def _alignment(file: str, width: int) -> int:
    if file in ("P", "UP"):
        return 1
    if file == "R" and width >= 8:
        return 8
    return 2 if width == 2 else 4


def _reads_late(instruction: Instruction) -> bool:
    """A wide result is written in several steps. A load has read its address before any."""
    known = facts.of(instruction.mnemonic, instruction.modifiers)
    results = [name for name in instruction.regs_write if name.startswith(("R", "UR"))]
    return len(results) > 1 and known.unit not in ("memory", "constant")


def _spreads(instruction: Instruction) -> Iterator[Spread]:
    sources = {
        each.number
        for each in instruction.operands
        if isinstance(each, Register) and each.file == "R" and each.count == 1 and "r" in each.access
    }
    numbers = [number for number in sources if number is not None]
    if len(numbers) > _PORTS:
        yield Spread("R", numbers, _BANKS, _PORTS)
