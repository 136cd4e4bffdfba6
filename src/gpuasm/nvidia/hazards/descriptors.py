"""Works out the descriptor register of a global access, which the text of sm_80 to sm_89 leaves out.

The driver puts the descriptor in constant bank 0, and a function loads it into two uniform registers. This
follows each half from there through plain copies. A register counts only if it holds its half on every path.
"""

from collections.abc import Collection, Mapping

from gpuasm.isa.instruction import Instruction
from gpuasm.isa.operands import Constant, Operand, Register
from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE
from gpuasm.nvidia.binary.lift import SassRoutine
from gpuasm.nvidia.isa.facts import Facts
from gpuasm.nvidia.isa.registers import LAYOUT
from gpuasm.program import dataflow
from gpuasm.program.findings import Edit
from gpuasm.program.graph import Graph

_BANK, _OFFSET, _HALF_SIZE = 0, 0x118, 4
_SOURCE = f"c[{_BANK:#x}][{_OFFSET:#x}]"
_FIRST_UNIFORM, _ = LAYOUT.ranges["UR"]

#: The registers that hold the lower half, and those that hold the upper half, as masks.
_Halves = tuple[int, int]
_NOWHERE: _Halves = 0, 0
_EVERYWHERE: _Halves = -1, -1
#: What a copy writes to each of its registers: the bit of a register, or a half of the descriptor.
_Copy = Mapping[int, int]
_LOWER, _UPPER = -1, -2


def derive(routine: SassRoutine, unnamed: Collection[int], may_default: bool) -> list[Edit]:
    """For the accesses among the instructions at these indices, whose lines name no descriptor."""
    accesses = {}
    for index in routine.decoded.find(_uses_descriptor):
        register = routine.instruction(index).slots.get("desc") if index in unnamed else None
        if isinstance(register, Register) and register.number is not None:
            accesses[index] = register.number
    edits = []
    holders = _holders(routine, accesses) if accesses else {}
    for index, default in accesses.items():
        address, (lower, upper) = routine.address + index * INSTRUCTION_SIZE, holders[index]
        pairs = (lower & upper >> 1 & LAYOUT.file_mask("UR")) >> _FIRST_UNIFORM
        if pairs >> default & 1:
            continue
        usable = [number for number in range(0, pairs.bit_length(), 2) if pairs >> number & 1]
        if usable:
            edits.append(Edit(address, _with_descriptor(routine, index, default, usable[0])))
        elif not may_default:
            message = (
                "no pair of uniform registers holds the descriptor of global memory on every path to here; "
                f"load one with `ULDC.64 UR{default}, {_SOURCE}`, or name one, as in {{desc=UR{default}}}"
            )
            edits.append(Edit(address, b"", message=message, severity="error"))
    return edits


def _uses_descriptor(about: Facts) -> bool:
    return about.uses_descriptor


def _with_descriptor(routine: SassRoutine, index: int, old: int, new: int) -> bytes:
    code = routine.bytes_of(index)
    fields = [
        mask for file, first, _, _, mask in routine.codec.engine.effects(code) if (file, first) == ("UR", old)
    ]
    word = int.from_bytes(code, "little") & ~fields[0] | new * (fields[0] & -fields[0])
    return word.to_bytes(INSTRUCTION_SIZE, "little")


def _holders(routine: SassRoutine, accesses: Collection[int]) -> dict[int, _Halves]:
    """Where the halves are at each access.

    Code that no known path reaches may be a function of its own, so it starts with nothing. It counts against
    the rest only if the routine has a jump or a call to unknown places.
    """
    graph = routine.graph
    found = _follow(routine, accesses, set(graph.roots))
    if not any(block.escapes and block.kind in ("jump", "call") for block in graph.blocks):
        found |= _follow(routine, accesses, {0})
    return found


def _follow(routine: SassRoutine, accesses: Collection[int], entries: Collection[int]) -> dict[int, _Halves]:
    """For the accesses that these blocks lead to."""
    graph, usage = routine.graph, routine.usage
    copies = set(routine.decoded.find(_may_copy))
    known: dict[int, _Copy] = {}
    reached = _reached(graph, entries)
    found = {}

    def step(number: int, halves: _Halves) -> _Halves:
        block = graph.blocks[number]
        if number not in reached:
            return _EVERYWHERE
        if number in entries:
            halves = _NOWHERE
        for index in range(block.first, block.end):
            if index in accesses:
                found[index] = halves
            if index in copies and index not in known:
                known[index] = _copy(routine.instruction(index))
            after = _after(halves, usage.written[index], known.get(index, {}))
            halves = after if usage.replaced[index] else _on_both(halves, after)
        return _NOWHERE if block.escapes and block.kind == "call" else halves

    dataflow.forward(graph, _EVERYWHERE, step, _on_both)
    return found


def _reached(graph: Graph, entries: Collection[int]) -> set[int]:
    reached, pending = set(entries), list(entries)
    while pending:
        new = set(graph.blocks[pending.pop()].successors) - reached
        reached |= new
        pending += new
    return reached


def _on_both(first: _Halves, second: _Halves) -> _Halves:
    return first[0] & second[0], first[1] & second[1]


def _after(halves: _Halves, written: int, copy: _Copy) -> _Halves:
    lower, upper = halves[0] & ~written, halves[1] & ~written
    for register, source in copy.items():
        if source == _LOWER or (source >= 0 and halves[0] >> source & 1):
            lower |= 1 << register
        if source == _UPPER or (source >= 0 and halves[1] >> source & 1):
            upper |= 1 << register
    return lower, upper


def _may_copy(about: Facts) -> bool:
    return about.copies


def _copy(instruction: Instruction) -> _Copy:
    """Empty unless it copies whole registers, or words of the descriptor, unchanged."""
    if {"U8", "S8", "U16", "S16"}.intersection(instruction.modifiers) or "mask" in _printed_slots(
        instruction
    ):
        return {}
    target, source = instruction.slots.get("dst"), instruction.operands[-1]
    if not isinstance(target, Register) or target.name not in LAYOUT.bits or not _is_plain(source):
        return {}
    registers = range(LAYOUT.bits[target.name], LAYOUT.bits[target.name] + target.count)
    if isinstance(source, Register) and source.name in LAYOUT.bits:
        return {register: LAYOUT.bits[source.name] + word for word, register in enumerate(registers)}
    if (
        isinstance(source, Constant)
        and source.bank == _BANK
        and (not source.index or source.index.number is None)
    ):
        halves = {_OFFSET: _LOWER, _OFFSET + _HALF_SIZE: _UPPER}
        offsets = {register: source.offset + word * _HALF_SIZE for word, register in enumerate(registers)}
        return {register: halves[offset] for register, offset in offsets.items() if offset in halves}
    return {}


def _printed_slots(instruction: Instruction) -> list[str]:
    return [operand.slot for operand in instruction.operands]


def _is_plain(operand: Operand) -> bool:
    return set(operand.modifiers) <= {"reuse"}
