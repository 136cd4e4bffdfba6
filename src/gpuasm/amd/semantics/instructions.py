"""Finds the meaning of an AMD instruction."""

from functools import cache, partial

from gpuasm.amd.isa import facts, modes, processors, targets
from gpuasm.amd.semantics import (
    atomics,
    bits,
    comparisons,
    control,
    conversions,
    division,
    dots,
    exchanges,
    integers,
    machine,
    matrices,
    memory,
    reals,
    scalars,
    tiny_floats,
    transposes,
)
from gpuasm.amd.semantics.machine import EXEC, Mode, Wave
from gpuasm.amd.semantics.operation import Operation
from gpuasm.amd.semantics.registry import MEANINGS
from gpuasm.emulator import effects, lanes
from gpuasm.emulator.effects import Body, Unsupported
from gpuasm.emulator.launch import Semantics
from gpuasm.emulator.values import TRUE
from gpuasm.isa.codec import Codec
from gpuasm.isa.instruction import Instruction

#: Importing each of these adds its operations to `MEANINGS`.
FAMILIES = (
    atomics, bits, comparisons, control, conversions, division, dots, exchanges, integers, memory, reals,
    scalars, tiny_floats, transposes,
)  # fmt: skip

_FIRST_UNKNOWN = (12, 5, 0)


@cache
def semantics(codec: Codec) -> Semantics:
    width = _lanes(codec)
    if processors.processor(codec.arch).major >= 11:
        # The older spelling hides the bits that pick the upper half of a register.
        codec = targets.codec(codec.arch, f"{targets.TRUE16_FEATURE},+wavefrontsize{width}")
    return Semantics(machine.architecture(width), partial(_describe, codec))


def _describe(codec: Codec, listed: Instruction, mode: int) -> Body:
    """Raises `Unsupported`."""
    form = codec.scan(listed.bytes).forms[0]
    instruction, known = Instruction(codec, listed.bytes, listed.address, form), facts.operation(codec, form)
    wave = Wave(processors.processor(codec.arch), _lanes(codec), Mode(mode))
    if wave.chip.version >= _FIRST_UNKNOWN:
        raise Unsupported(f"the instructions of {codec.arch} have no semantics")
    if known.name not in MEANINGS and (known.idle or known.access in ("cache", "prefetch")):
        return Body()
    if known.unit not in ("salu", "smem") and wave.mode.has(Mode.SKIPS_VECTORS):
        return Body()
    operations = [
        Operation(half.mnemonic.replace("v_dual_", "v_"), half.slots, instruction.settings, wave)
        for half in instruction.halves
    ] or [Operation(known.name, instruction.slots, instruction.settings, wave)]

    # An instruction that writes a scalar does so even if `exec` is 0, so it cannot have `exec` as its guard.
    is_masked = known.unit not in ("salu", "smem") and "exec" in instruction.slots
    is_on = lanes.lanes_of(operations[0].lane_mask(EXEC)) if is_masked else TRUE
    writes_scalar = "sdst" in instruction.slots or known.name.startswith(("v_cmp", "v_readfirstlane", "v_s_"))
    guard, mask = (TRUE, is_on) if writes_scalar else (is_on, TRUE)
    with effects.describing(guard) as body, effects.when(mask):
        for op in operations:
            op.size, op.address = instruction.size, instruction.address
            if known.pipe in ("mfma", "wmma"):
                matrices.multiply(op)
            else:
                _apply(op)
    for op in operations:
        if instruction.halves:
            op.ignore("literal")  # it may be the other half's
        op.require_understood()
    return body


def _lanes(codec: Codec) -> int:
    return 64 if codec.modes & modes.WAVE64 else 32


def _apply(op: Operation) -> None:
    if op.name not in MEANINGS:
        raise Unsupported(f"{op.name} has no semantics")
    meaning, op.result, op.format = MEANINGS[op.name]
    if op.name.startswith("v_pk_") and op.name != "v_pk_mov_b32":
        op.describe(lambda op: op.describe_packed(meaning))
    else:
        op.describe(meaning)
