"""Finds the meaning of a SASS instruction."""

from functools import cache

from gpuasm.emulator.effects import Body, Unsupported, describing
from gpuasm.emulator.launch import Semantics
from gpuasm.emulator.values import TRUE
from gpuasm.isa.codec import Codec
from gpuasm.isa.instruction import Instruction
from gpuasm.nvidia.semantics import bits, control, conversions, halves, integers, memory, reals, warps
from gpuasm.nvidia.semantics.machine import ARCHITECTURE
from gpuasm.nvidia.semantics.operands import MEANINGS, Operation

#: Importing each of these adds its instructions to `MEANINGS`.
FAMILIES = bits, control, conversions, halves, integers, memory, reals, warps


def describe(instruction: Instruction, mode: int = 0) -> Body:
    """Raises `Unsupported`. A warp has no modes in SASS."""
    if instruction.mnemonic not in MEANINGS:
        raise Unsupported(f"{instruction.mnemonic} has no semantics")
    op = Operation(instruction)
    with describing(op.truth_or("guard", TRUE)) as body:
        MEANINGS[op.mnemonic](op)
    op.require_understood()
    return body


@cache
def semantics(codec: Codec) -> Semantics:
    return Semantics(ARCHITECTURE, describe)
