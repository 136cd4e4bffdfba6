"""The counts and flags that ptxas declares for a function because of the instructions in it."""

from collections.abc import Iterator

from gpuasm.isa.instruction import Instruction
from gpuasm.isa.operands import Immediate, Register
from gpuasm.nvidia.binary import attributes
from gpuasm.nvidia.binary.attributes import (
    BYTE,
    CTAIDZ_USED,
    FLAG,
    HALF,
    NUM_BARRIERS,
    REG_RECONFIG,
    RESERVED_SMEM_USED,
    SIZED,
    Attribute,
)
from gpuasm.nvidia.binary.code import SassCode
from gpuasm.nvidia.isa import facts

_SPARSE_MMA_MASK, _VRC_CTA_INIT_COUNT = attributes.codes("SPARSE_MMA_MASK VRC_CTA_INIT_COUNT")
_ONE_CTA, _TWO_CTAS = attributes.codes("TCGEN05_1CTA_USED TCGEN05_2CTA_USED")
(ENTRY_FRAGMENTS,) = attributes.codes("AT_ENTRY_FRAGMENTS")
#: Each attribute that follows from the code, with the format of its record.
FORMATS = {
    NUM_BARRIERS: BYTE,
    CTAIDZ_USED: FLAG,
    REG_RECONFIG: FLAG,
    _SPARSE_MMA_MASK: HALF,
    _VRC_CTA_INIT_COUNT: BYTE,
    _ONE_CTA: FLAG,
    _TWO_CTAS: FLAG,
    ENTRY_FRAGMENTS: SIZED,
    RESERVED_SMEM_USED: FLAG,
}
#: These have no cause but the instructions that are looked for here, so they go when those do.
MAY_FALL = NUM_BARRIERS, CTAIDZ_USED, REG_RECONFIG

_ALL_BARRIERS = 16
#: From here on ptxas tells of sparse multiplies, and no longer of `SR_CTAID.Z`.
_HOPPER = 90
_SPARSE_BITS = {"QGMMA": 1, "HGMMA": 2, "IGMMA": 4, "QMMA": 8, "HMMA": 16, "IMMA": 32}
#: What ptxas declares for any use of tensor memory.
_TENSOR_MEMORY_COUNT = 128
#: The code that the driver runs first in a kernel that allocates tensor memory, for one block or for a pair.
_ONE_CTA_FRAGMENT, _TWO_CTA_FRAGMENT = 6, 7
#: The variable in reserved shared memory in which that code and the kernel keep track of the allocations.
PARTITION, PARTITION_SIZE = "__nv_reservedSMEM_tcgen05_partition", 32
#: The record of `.nv.compat` that tells which class of instructions a module has.
ISA_CLASS = 2
_PLAIN_CLASS, _TENSOR_MEMORY_CLASS, _WARPGROUP_CLASS = 1, 2, 4
_WARPGROUP_MULTIPLIES = "HGMMA", "IGMMA", "QGMMA", "BGMMA"
_SPECIAL_READS = facts.having(lambda each: each.reads_special)
_REGISTER_SETTERS = facts.having(lambda each: each.sets_register_count)
_TENSOR_MEMORY = facts.having(
    lambda each: each.unit == "tensor core" or "tensor" in (each.loads, each.stores)
)


def of(code: SassCode, sm: int) -> dict[int, int]:
    """The least value of each attribute that the code needs. A flag has 1."""
    found: dict[int, int] = {}
    for attribute, value in _uses(code, sm):
        found[attribute] = covering(attribute, found.get(attribute, 0), value)
    return found


def isa_class(code: SassCode) -> int:
    if code.offsets_of(*_WARPGROUP_MULTIPLIES):
        return _WARPGROUP_CLASS
    return _TENSOR_MEMORY_CLASS if code.offsets_of(*_TENSOR_MEMORY) else _PLAIN_CLASS


def covering(attribute: int, first: int, second: int) -> int:
    """The value that serves for both."""
    return first | second if attribute == _SPARSE_MMA_MASK else max(first, second)


def record(attribute: int, value: int) -> Attribute:
    if FORMATS[attribute] == SIZED:
        return Attribute.of_words(attribute, [value])
    return Attribute(FORMATS[attribute], attribute, 0 if FORMATS[attribute] == FLAG else value)


def _uses(code: SassCode, sm: int) -> Iterator[tuple[int, int]]:
    for instruction in code.instructions_of("BAR").values():
        yield NUM_BARRIERS, _barriers(instruction)
    if code.instructions_of(*_REGISTER_SETTERS):
        yield REG_RECONFIG, 1
    if sm < _HOPPER:
        for instruction in code.instructions_of(*_SPECIAL_READS).values():
            if any(isinstance(each, Register) and each.name == "SR_CTAID.Z" for each in instruction.operands):
                yield CTAIDZ_USED, 1
        return
    for instruction in code.instructions_of(*_SPARSE_BITS).values():
        if "SP" in instruction.modifiers:
            yield _SPARSE_MMA_MASK, _SPARSE_BITS[instruction.mnemonic]
    for instruction in code.instructions_of(*_TENSOR_MEMORY).values():
        yield _VRC_CTA_INIT_COUNT, _TENSOR_MEMORY_COUNT
        is_paired, allocates = "2CTA" in instruction.modifiers, "FIND_AND_SET" in instruction.modifiers
        if allocates or facts.of(instruction.mnemonic).asynchronous:
            yield _TWO_CTAS if is_paired else _ONE_CTA, 1
        if allocates:
            yield ENTRY_FRAGMENTS, _TWO_CTA_FRAGMENT if is_paired else _ONE_CTA_FRAGMENT
            yield RESERVED_SMEM_USED, 1


def _barriers(instruction: Instruction) -> int:
    """A barrier that a register names may be any."""
    barrier = instruction.operands[0] if instruction.operands else None
    if isinstance(barrier, Immediate):
        return int(barrier.value) + 1
    if isinstance(barrier, Register):
        return 1 if barrier.number is None else _ALL_BARRIERS
    return 0
