"""Checks the accesses to a kernel's arguments and to its scratch memory against their declared sizes."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from gpuasm.amd.binary import descriptor, metadata
from gpuasm.amd.binary.calls import Call
from gpuasm.amd.binary.code import AmdCode
from gpuasm.amd.binary.codeobject import Descriptor
from gpuasm.amd.binary.lift import AmdRoutine
from gpuasm.amd.hazards import checker
from gpuasm.amd.hazards.soundness.declarations import Entry
from gpuasm.amd.hazards.soundness.rules import at_instruction
from gpuasm.amd.isa.facts import Operation
from gpuasm.amd.isa.lengths import WORD
from gpuasm.isa.codec import Codec
from gpuasm.isa.instruction import Instruction
from gpuasm.isa.operands import Immediate, Operand, Register
from gpuasm.program import dataflow
from gpuasm.program.findings import Finding

#: An address has at least 48 bits.
_UPPER_ADDRESS_BITS = 0xFFFF
#: The sizes of the accesses that are narrower than their register.
_NARROW = {re.compile(r"byte|_[biu]8"): 1, re.compile(r"short|_[biu]16|_d16"): 2}


def arguments(routine: AmdRoutine, kernel: Descriptor, entry: Entry) -> Iterator[Finding]:
    """Scalar loads at a fixed offset from the pointer that the kernel is given.

    Compilers widen a load of the last arguments, so one that only ends past them counts only if it is new.
    """
    pointer = descriptor.enabled_user_sgprs(kernel.fields).get("user_sgpr_kernarg_segment_ptr")
    size = kernel.fields.get("kernarg_size") or metadata.number(entry, ".kernarg_segment_size")
    if not pointer or size is None:
        return
    beyond = {}
    for index in routine.where(_is_scalar_load):
        loaded = _loaded(routine.codec, routine.bytes_of(index))
        if loaded and not 0 <= loaded[1].start <= size - len(loaded[1]):
            beyond[index] = loaded
    holders = _holders(routine, pointer.start, beyond) if beyond else set()
    for index, (_, span) in beyond.items():
        if index in holders:
            problem = (
                f"reads bytes {span.start} to {span.stop - 1} of the arguments, but kernarg_size is {size}"
            )
            fix = "correct the offset, or declare the argument"
            yield at_instruction(routine, index, "parameters", problem, fix, if_new=0 <= span.start < size)


def _is_scalar_load(operation: Operation) -> bool:
    return (operation.unit, operation.space, operation.access) == ("smem", "global", "load")


def _is_scratch(operation: Operation) -> bool:
    return operation.space == "scratch"


def _is_buffer(operation: Operation) -> bool:
    return operation.space == "buffer" and operation.unit == "vmem"


@lru_cache(maxsize=1 << 12)
def _loaded(codec: Codec, word: bytes) -> tuple[int, range] | None:
    """The number of a load's first base register, and the bytes that it reads. None if a register adds."""
    instruction = AmdCode(codec, word).instruction(0)
    slots = instruction.slots
    number, offset = _sgpr(slots.get("sbase")), slots.get("offset")
    if number is None or not isinstance(offset, Immediate):
        return None
    start = int(offset.value)
    return number, range(start, start + _size(instruction))


def _size(access: Instruction) -> int:
    """The bytes that a load or a store moves for each lane."""
    for pattern, size in _NARROW.items():
        if pattern.search(access.mnemonic):
            return size
    slots = access.slots
    data = slots.get("sdata") or slots.get("vdata") or slots.get("vdst")
    return WORD * data.count if isinstance(data, Register) else WORD


def _sgpr(operand: Operand | None) -> int | None:
    return operand.number if isinstance(operand, Register) and operand.file == "s" else None


@lru_cache(maxsize=1 << 12)
def _moved(codec: Codec, word: bytes) -> tuple[int | None, int | None]:
    """The numbers of a move's destination and source, where those are SGPRs."""
    destination, source = AmdCode(codec, word).instruction(0).operands
    return _sgpr(destination), _sgpr(source)


def _holders(routine: AmdRoutine, given: int, loads: Mapping[int, tuple[int, range]]) -> set[int]:
    """The loads whose base holds the `given` pointer on every path. A pair goes by its first number."""
    copies: dict[int, tuple[int, int]] = {}
    for index in routine.find("s_mov_b64"):
        destination, source = _moved(routine.codec, routine.bytes_of(index))
        if destination is not None and source is not None:
            copies[index] = destination, source
    pairs = {given}
    while more := {destination for destination, source in copies.values() if source in pairs} - pairs:
        pairs |= more
    bases = {index: base for index, (base, _) in loads.items() if base in pairs}
    if not bases:
        return set()

    lost = _overwritten_pairs(routine, pairs)
    graph, events = routine.graph, sorted({*bases, *lost})
    is_held = {}

    def step(number: int, held: frozenset[int]) -> frozenset[int]:
        block = graph.blocks[number]
        if number and number in graph.roots:
            held = frozenset()
        for index in events[bisect_left(events, block.first) : bisect_left(events, block.end)]:
            is_held[index] = bases.get(index) in held
            is_copy = index in copies and copies[index][1] in held
            held = held | {copies[index][0]} if is_copy else held - lost[index]
        return frozenset() if block.kind == "call" else held

    dataflow.forward(graph, frozenset([given]), step, frozenset.__and__)
    return {index for index in bases if is_held[index]}


def _overwritten_pairs(routine: AmdRoutine, pairs: set[int]) -> defaultdict[int, set[int]]:
    """By instruction, which of these pairs of SGPRs lose their pointer there."""
    halves = [(pair, half) for pair in pairs for half in (0, 1)]
    writers = checker.for_codec(routine.codec).writers(routine, [f"s{pair + half}" for pair, half in halves])
    masks = set(routine.find("s_and_b32"))
    lost = defaultdict(set)
    for (pair, half), indices in zip(halves, writers, strict=True):
        for index in indices:
            if not (half == 1 and index in masks and _clears_high_bits(routine, index)):
                lost[index].add(pair)
    return lost


def _clears_high_bits(routine: AmdRoutine, index: int) -> bool:
    """Hand-written kernels do that to the upper half of a pointer, which leaves it as it was."""
    operands = routine.instruction(index).operands
    if len(operands) != 3:
        return False
    destination, source, mask = operands
    if not (
        isinstance(destination, Register) and isinstance(source, Register) and isinstance(mask, Immediate)
    ):
        return False
    return destination.name == source.name and int(mask.value) & _UPPER_ADDRESS_BITS == _UPPER_ADDRESS_BITS


def scratch(routine: AmdRoutine, kernel: Descriptor, entry: Entry) -> Iterator[Finding]:
    """The first access, if there is no scratch memory; else each one at a fixed offset past its end."""
    accesses, lack = _scratch_accesses(routine, kernel), _lack_of_scratch(kernel, entry)
    if accesses and lack:
        yield at_instruction(routine, accesses[0], "stack", f"uses scratch memory, but {lack[0]}", lack[1])
    elif routine.is_kernel and not kernel.fields.get("uses_dynamic_stack"):
        size = _scratch_size(kernel, entry)
        for index in accesses:
            end = _fixed_end(routine.codec, routine.bytes_of(index))
            if end > size:
                problem = (
                    f"reaches byte {end - 1} of scratch memory, but private_segment_fixed_size is {size}"
                )
                yield at_instruction(routine, index, "stack", problem, f"raise that to {end}")


def callee_scratch(
    routine: AmdRoutine, kernel: Descriptor, entry: Entry, reached: Sequence[Call]
) -> Iterator[Finding]:
    lack = _lack_of_scratch(kernel, entry)
    if not lack or not reached or _scratch_accesses(routine, kernel):
        return
    for index, callee, is_certain in reached:
        if is_certain and _scratch_accesses(callee, kernel):
            problem = f"leads to {callee.name}, which uses scratch memory, but {lack[0]}"
            yield at_instruction(routine, index, "stack", problem, lack[1])
            return


def _scratch_size(kernel: Descriptor, entry: Entry) -> int:
    """Sizes that differ have a finding of their own."""
    copy = metadata.number(entry, ".private_segment_fixed_size") or 0
    return max(kernel.fields.get("private_segment_fixed_size", 0), copy)


def _lack_of_scratch(kernel: Descriptor, entry: Entry) -> tuple[str, str] | None:
    """Why the kernel has no scratch memory, and the fix."""
    fields = kernel.fields
    if not _scratch_size(kernel, entry) and not fields.get("uses_dynamic_stack"):
        return f"{kernel.name} declares none", "set its private_segment_fixed_size"
    has_offset = fields.get("system_sgpr_private_segment_wavefront_offset")
    if not fields.get("enable_private_segment") and not has_offset:
        return f"the descriptor of {kernel.name} does not enable its private segment", "enable it"
    return None


def _scratch_accesses(routine: AmdRoutine, kernel: Descriptor) -> list[int]:
    """Before gfx942 and gfx11, compilers also reach scratch memory as a buffer, which s[0:3] describes."""
    found = routine.where(_is_scratch)
    if kernel.fields.get("user_sgpr_private_segment_buffer"):
        buffers = routine.where(_is_buffer)
        private = [index for index in buffers if _resource(routine.codec, routine.bytes_of(index)) == 0]
        # Code adds the wave's offset to the first two registers, and leaves the others alone.
        if private and not any(checker.for_codec(routine.codec).writers(routine, ["s2", "s3"])):
            found += private
    return sorted(found)


@lru_cache(maxsize=1 << 12)
def _resource(codec: Codec, word: bytes) -> int | None:
    """The number of the first register that describes the buffer of an access."""
    return _sgpr(AmdCode(codec, word).instruction(0).slots.get("srsrc"))


@lru_cache(maxsize=1 << 12)
def _fixed_end(codec: Codec, word: bytes) -> int:
    """Where an access ends in scratch memory, if no register adds to its offset; else 0."""
    instruction = AmdCode(codec, word).instruction(0)
    slots = instruction.slots
    if any(isinstance(slots.get(slot), Register) for slot in ("vaddr", "saddr", "soffset")):
        return 0
    offset = instruction.settings.get("offset")
    return offset + _size(instruction) if isinstance(offset, int) else 0
