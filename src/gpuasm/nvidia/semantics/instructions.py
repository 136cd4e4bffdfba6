"""Finds the meaning of a SASS instruction."""

from functools import cache, partial

from gpuasm.emulator.effects import Body, Unsupported, describing, unguarded
from gpuasm.emulator.launch import Semantics
from gpuasm.emulator.values import TRUE
from gpuasm.isa.codec import Codec
from gpuasm.isa.instruction import Instruction
from gpuasm.nvidia.isa import targets
from gpuasm.nvidia.semantics import (
    bits,
    control,
    conversions,
    copies,
    halves,
    integers,
    memory,
    products,
    reals,
    tensor_memory,
    tensor_products,
    waits,
    warpgroups,
    warps,
)
from gpuasm.nvidia.semantics.machine import ARCHITECTURE
from gpuasm.nvidia.semantics.operands import MEANINGS, Operation

#: Importing each of these adds its instructions to `MEANINGS`.
FAMILIES = (
    *(bits, control, conversions, halves, integers, memory, reals, warps),
    *(copies, products, tensor_memory, tensor_products, waits, warpgroups),
)


def describe(generation: int, instruction: Instruction, mode: int = 0) -> Body:
    """Raises `Unsupported`. `mode` is the word of a `Mode`."""
    if instruction.mnemonic not in MEANINGS:
        raise Unsupported(f"{instruction.mnemonic} has no semantics")
    op = Operation(instruction, generation, mode)
    with describing(op.truth_or("guard", TRUE)) as body:
        if op.mode.scoreboards and instruction.control:
            with unguarded():
                waits.wait_for_scoreboards(op, instruction.control.wait_mask)
            body.before_guard = len(body.effects)
        MEANINGS[op.mnemonic](op)
    op.require_understood()
    return body


@cache
def semantics(codec: Codec) -> Semantics:
    generation = targets.generation(codec.arch)
    return Semantics(ARCHITECTURE, partial(describe, generation))
