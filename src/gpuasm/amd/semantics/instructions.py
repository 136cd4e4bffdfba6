"""Finds the meaning of an AMD instruction."""

from functools import cache, partial

from gpuasm.amd.isa import facts, modes, processors, targets
from gpuasm.amd.semantics import (
    atomics,
    bits,
    comparisons,
    control,
    conversions,
    copies,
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
    is_vector = known.unit not in ("salu", "smem")
    if is_vector and wave.mode.has(Mode.SKIPS_VECTORS):
        return Body()

    operations = _operations(instruction, known, wave)
    first = operations[0]
    is_counted = copies.is_counted(first, known)
    is_on = lanes.lanes_of(first.lane_mask(EXEC)) if is_vector and "exec" in first.slots else TRUE
    # `exec` is the guard, unless the instruction does something even where that is 0.
    guard, mask = (TRUE, is_on) if is_counted or _writes_scalar(first) else (is_on, TRUE)
    with effects.describing(guard) as body, effects.when(mask):
        for op in operations:
            _apply(op, known)
        if is_counted:
            copies.count(first)
    return body


def _lanes(codec: Codec) -> int:
    return 64 if codec.modes & modes.WAVE64 else 32


def _operations(instruction: Instruction, known: facts.Operation, wave: Wave) -> list[Operation]:
    """A dual instruction has two."""
    if not instruction.halves:
        return [Operation(known.name, instruction.slots, instruction, wave)]
    halves = [
        Operation(name.replace("v_dual_", "v_"), slots, instruction, wave)
        for name, slots in instruction.halves
    ]
    for half in halves:
        half.ignore("literal")  # it may be the other's
    return halves


def _writes_scalar(op: Operation) -> bool:
    return "sdst" in op.slots or op.name.startswith(("v_cmp", "v_readfirstlane", "v_s_"))


def _apply(op: Operation, known: facts.Operation) -> None:
    if known.pipe in ("mfma", "wmma"):
        matrices.multiply(op)
    elif op.settings.get("lds"):
        copies.copy_by_modifier(op)
    elif op.name in MEANINGS:
        meaning, op.result, op.format = MEANINGS[op.name]
        op.describe(meaning)
    elif known.idle or known.access in ("cache", "prefetch"):
        copies.wait(op)
        return  # whatever their operands say, these change no result
    else:
        raise Unsupported(f"{op.name} has no semantics")
    op.require_understood()
