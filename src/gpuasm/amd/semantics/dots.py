"""Dot products within a lane. The manuals do not say how those of floats round; here they round once."""

from collections.abc import Sequence

from gpuasm.amd.semantics.formats import B32, FORMATS
from gpuasm.amd.semantics.operation import Operation
from gpuasm.amd.semantics.registry import meaning, meanings
from gpuasm.amd.semantics.tiny_floats import decoded, tiny_type
from gpuasm.emulator import effects, floats
from gpuasm.emulator.floats import convert
from gpuasm.emulator.values import F64, Value


def _addend(op: Operation) -> Value:
    if "src2" not in op.slots:
        return op.accumulator()
    if "op_sel_hi" not in op.settings and "neg_lo" not in op.settings:
        return op.source(2, op.result)
    # As for a matrix, `neg_hi` takes the magnitude.
    value = op.result.part(op.fetch(2))
    if op.result.is_float:
        value = abs(value) if op.flag("neg_hi", 2) else value
        value = -value if op.flag("neg_lo", 2) else value
    return value


def _write_integers(op: Operation, a: Sequence[Value], b: Sequence[Value]) -> None:
    total = op.exact(_addend(op))
    for x, y in zip(a, b, strict=True):
        total += op.exact(x) * op.exact(y)
    op.write_exact(total)


def _write_floats(op: Operation, a: Sequence[Value], b: Sequence[Value]) -> None:
    effects.approximate()
    total = convert(_addend(op), F64)
    for x, y in zip(a, b, strict=True):
        total += convert(x, F64) * convert(y, F64)
    op.write(convert(total, op.result.type))


def _pair(op: Operation, index: int) -> list[Value]:
    return [op.signed(op.slot(index), op.element(index, op.format, part)) for part in (0, 1)]


@meaning("v_dot2 v_dot2c v_dot2acc", "f32_f16 f32_bf16 f16_f16 bf16_bf16")
def of_two_floats(op: Operation) -> None:
    a, b = _pair(op, 0), _pair(op, 1)
    if op.chip.name == "gfx90a":  # it has no denormals here
        a = [*map(floats.flush, a)]
        b = [*map(floats.flush, b)]
    _write_floats(op, a, b)


@meaning("v_dot2 v_dot2c", "i32_i16 u32_u16")
def of_two_integers(op: Operation) -> None:
    _write_integers(op, _pair(op, 0), _pair(op, 1))


@meaning("v_dot4 v_dot4c v_dot8 v_dot8c", "i32_i8 u32_u8 i32_i4 u32_u4")
def of_small_integers(op: Operation) -> None:
    op.setting("op_sel_hi")
    positions = range(32 // op.format.bits)
    a = [op.format.part(op.fetch(0), n) for n in positions]
    b = [op.format.part(op.fetch(1), n) for n in positions]
    _write_integers(op, a, b)


@meanings({"v_dot4_i32_iu8": 8, "v_dot8_i32_iu4": 4})
def of_either_sign(op: Operation, bits: int) -> None:
    """`neg_lo` says which sources are signed."""
    op.setting("op_sel_hi")
    op.result = FORMATS["i32"]
    a = [op.fetch(0).field(start, bits, op.flag("neg_lo", 0)) for start in range(0, 32, bits)]
    b = [op.fetch(1).field(start, bits, op.flag("neg_lo", 1)) for start in range(0, 32, bits)]
    _write_integers(op, a, b)


@meanings({f"v_dot4_f32_{a}_{b}": (a, b) for a in ("fp8", "bf8") for b in ("fp8", "bf8")})
def of_tiny_floats(op: Operation, names: tuple[str, str]) -> None:
    op.setting("op_sel_hi")
    op.result = FORMATS["f32"]
    a = [decoded(op.source(0, B32) >> 8 * n, tiny_type(op, names[0])) for n in range(4)]
    b = [decoded(op.source(1, B32) >> 8 * n, tiny_type(op, names[1])) for n in range(4)]
    _write_floats(op, a, b)
