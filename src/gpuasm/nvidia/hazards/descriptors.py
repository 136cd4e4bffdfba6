"""Follows the descriptor of global memory, for accesses that leave it out and edits that overwrite it.

The driver puts the descriptor in constant bank 0, and a function loads it into two uniform registers. This
follows each half from there through plain copies. A register counts only if it holds its half on every path.
"""

from collections.abc import Collection, Iterator, Mapping

from gpuasm.isa.instruction import Instruction
from gpuasm.isa.operands import Constant, Memory, Operand, Register
from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE
from gpuasm.nvidia.binary.driver import bank_layout
from gpuasm.nvidia.binary.lift import SassRoutine
from gpuasm.nvidia.hazards.soundness_rules import finding
from gpuasm.nvidia.isa import targets
from gpuasm.nvidia.isa.facts import Facts
from gpuasm.nvidia.isa.registers import LAYOUT
from gpuasm.program import dataflow
from gpuasm.program.findings import Edit, Finding
from gpuasm.program.graph import Graph
from gpuasm.program.novelty import pair_lines

_BANK, _HALF_SIZE = 0, 4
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
        address, pairs = routine.address + index * INSTRUCTION_SIZE, _pairs(holders[index])
        if pairs >> default & 1:
            continue
        usable = [number for number in range(0, pairs.bit_length(), 2) if pairs >> number & 1]
        if usable:
            edits.append(Edit(address, _with_descriptor(routine, index, default, usable[0])))
        elif not may_default:
            source = f"c[{_BANK:#x}][{_offset(routine):#x}]"
            message = (
                "no pair of uniform registers holds the descriptor of global memory on every path to here; "
                f"load one with `ULDC.64 UR{default}, {source}`, or name one, as in {{desc=UR{default}}}"
            )
            edits.append(Edit(address, b"", message=message, severity="error"))
    return edits


def overwritten(original: SassRoutine, edited: SassRoutine) -> Iterator[Finding]:
    """The lines that have taken the registers in which an access of the original found the descriptor."""
    lacking = _lacking(edited)
    if not lacking:
        return
    old, new = pair_lines(original, edited)
    in_old = {number: index for index, number in old.shared.items()}
    lacked = _lacking(original)
    culprits = set()
    for index, register in lacking.items():
        before = in_old.get(new.shared.get(index, -1))
        if before is None or before in lacked or _descriptor(original.instruction(before)) != register:
            continue
        pair = 0b11 << LAYOUT.bits[register.name]
        writers = (each for each in edited.graph.before(index) if edited.usage.written[each] & pair)
        culprit = next(writers, None)
        # Where an old line has written them, the descriptor's load is gone, and other rules say so.
        if culprit is None or culprit in culprits or (culprit in new.shared and culprit not in new.changed):
            continue
        culprits.add(culprit)
        names = LAYOUT.spell(edited.usage.written[culprit] & pair)
        message = (
            f"this overwrites {names}, where `{edited.text(index)}` needs the descriptor of global memory"
        )
        fix = "use other registers, also for a descriptor of your own"
        yield finding(edited, culprit * INSTRUCTION_SIZE, "descriptor", message, fix, if_new=True)


def _lacking(routine: SassRoutine) -> dict[int, Register]:
    """By index, the descriptor registers of the accesses that may not get the driver's."""
    accesses = {}
    for index in routine.decoded.find(_uses_descriptor):
        register = _descriptor(routine.instruction(index))
        if register and register.number is not None:
            accesses[index] = register, register.number
    holders = _holders(routine, accesses) if accesses else {}
    return {
        index: register
        for index, (register, number) in accesses.items()
        if not _pairs(holders[index]) >> number & 1
    }


def _descriptor(access: Instruction) -> Register | None:
    hidden = access.slots.get("desc")
    if isinstance(hidden, Register):
        return hidden
    return next((each.descriptor for each in access.operands if isinstance(each, Memory)), None)


def _pairs(halves: _Halves) -> int:
    """Bit n is set if URn and the next hold the descriptor."""
    lower, upper = halves
    return (lower & upper >> 1 & LAYOUT.file_mask("UR")) >> _FIRST_UNIFORM


def _offset(routine: SassRoutine) -> int:
    return bank_layout(targets.generation(routine.codec.arch)).descriptor or 0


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
                known[index] = _copy(routine.instruction(index), _offset(routine))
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


def _copy(instruction: Instruction, start: int) -> _Copy:
    """Empty unless it copies whole registers, or words of the descriptor at `start`, unchanged."""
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
        halves = {start: _LOWER, start + _HALF_SIZE: _UPPER}
        offsets = {register: source.offset + word * _HALF_SIZE for word, register in enumerate(registers)}
        return {register: halves[offset] for register, offset in offsets.items() if offset in halves}
    return {}


def _printed_slots(instruction: Instruction) -> list[str]:
    return [operand.slot for operand in instruction.operands]


def _is_plain(operand: Operand) -> bool:
    return set(operand.modifiers) <= {"reuse"}
