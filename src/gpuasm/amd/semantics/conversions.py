"""Conversions between formats, and packing two results into a word."""

from gpuasm.amd.semantics.formats import B16, B32, HALF, Format
from gpuasm.amd.semantics.machine import Mode
from gpuasm.amd.semantics.operation import Operation
from gpuasm.amd.semantics.reals import is_finite
from gpuasm.amd.semantics.registry import meaning, meanings
from gpuasm.emulator import floats
from gpuasm.emulator.floats import Rounding, convert
from gpuasm.emulator.values import BF16, F16, F32, F64, I32, Type, Value, clamp, pack, select


def narrowed(op: Operation, value: Value, type: Type, rounding: Rounding) -> Value:
    """In the mode that clamps overflows, only an infinity gives one."""
    plain = convert(value, type, rounding)
    if type.bits < 32 and op.mode.has(Mode.CLAMPS_OVERFLOW):
        return select(is_finite(value), convert(value, type, rounding, finite=True), plain)
    return plain


def _to_integer(value: Value, format: Format, rounding: Rounding) -> Value:
    if format.bits < 32:
        return floats.to_small_integer(value, format.bits, format.is_signed, rounding)
    return convert(value, format.type, rounding)


@meaning("v_cvt s_cvt", "f32_f16 f32_bf16 f64_f32 f16_u16 f16_i16 f32_u32 f32_i32 f64_u32 f64_i32")
def to_float(op: Operation) -> None:
    op.write(convert(op.source(0), op.result.type, op.rounding))


@meaning("v_cvt s_cvt", "f16_f32 f32_f64")
def to_narrower_float(op: Operation) -> None:
    """Both follow the rounding mode of halves and doubles."""
    op.write(narrowed(op, op.source(0), op.result.type, op.mode.rounding(F64)))


@meaning("s_cvt_hi", "f32_f16")
def upper_half_to_float(op: Operation) -> None:
    op.write(convert(op.flushed(HALF.part(op.source(0, B32), 1)), F32))


@meanings({f"v_cvt_f32_ubyte{n}": n for n in range(4)})
def byte_to_float(op: Operation, index: int) -> None:
    op.write(convert(op.source(0).field(8 * index, 8), F32))


@meaning("v_cvt_off", "f32_i4")
def sixteenths_to_float(op: Operation) -> None:
    op.write(convert(op.source(0), F32) / 16)


@meanings(
    {"v_cvt s_cvt": Rounding.ZERO, "v_cvt_flr v_cvt_floor": Rounding.DOWN},
    "u16_f16 i16_f16 u32_f32 i32_f32 u32_f64 i32_f64",
)
def to_integer(op: Operation, rounding: Rounding) -> None:
    """It saturates with or without `clamp`, which only asks for an exception."""
    op.setting("clamp")
    op.write(_to_integer(op.source(0), op.result, rounding))


@meaning("v_cvt_rpi v_cvt_nearest", "i32_f32")
def to_nearest_integer(op: Operation) -> None:
    """A tie goes up."""
    op.write(convert(convert(op.source(0), F64) + 0.5, I32, Rounding.DOWN))


@meaning("v_cvt", "u32_u16 i32_i16")
@meaning("s_sext", "i32_i8 i32_i16")
def extend(op: Operation) -> None:
    op.write(op.source(0))


def _normalised(value: Value, format: Format) -> Value:
    """1 becomes the largest integer, and -1 its negative."""
    magnitude_bits = format.bits - 1 if format.is_signed else format.bits
    largest = (1 << magnitude_bits) - 1
    inside = clamp(convert(value, F64), -1 if format.is_signed else 0, 1)
    return select(floats.is_nan(value), 0, convert(inside * largest, I32))


@meaning("v_cvt_norm", "u16_f16 i16_f16")
def to_normalised(op: Operation) -> None:
    op.write(_normalised(op.source(0), op.result))


def write_pair(op: Operation, low: Value, high: Value) -> None:
    """The name gives the format of each half, but the result is a word."""
    op.result = B32
    op.write(pack([op.finished(each) if each.type.kind == "float" else each for each in (low, high)], 16))


@meaning("v_pack", "b32_f16")
def pack_halves(op: Operation) -> None:
    write_pair(op, *op.sources())


@meaning("v_cvt_pkrtz v_cvt_pk_rtz s_cvt_pk_rtz", "f16_f32")
def pack_truncated(op: Operation) -> None:
    write_pair(op, *(convert(each, F16, Rounding.ZERO) for each in op.sources()))


@meaning("v_cvt_pk", "f16_f32 bf16_f32")
def pack_rounded(op: Operation) -> None:
    rounding = Rounding.NEAREST if op.result.type is BF16 else op.rounding
    write_pair(op, *(narrowed(op, each, op.result.type, rounding) for each in op.sources()))


@meaning("v_cvt_pknorm v_cvt_pk_norm", "u16_f16 i16_f16 u16_f32 i16_f32")
def pack_normalised(op: Operation) -> None:
    write_pair(op, *(_normalised(each, op.result) for each in op.sources()))


@meaning("v_cvt_pk", "u16_f32 i16_f32")
def pack_as_integers(op: Operation) -> None:
    write_pair(op, *(_to_integer(each, op.result, Rounding.ZERO) for each in op.sources()))


@meaning("v_cvt_pk", "u16_u32 i16_i32")
def pack_saturated(op: Operation) -> None:
    write_pair(op, *map(op.result.saturated, op.sources()))


@meaning("v_cvt_pk", "u8_f32")
def insert_as_byte(op: Operation) -> None:
    """The second source says which byte of the third to replace."""
    byte = _to_integer(op.source(0), op.result, Rounding.NEAREST)
    offset = (op.source(1, B32) & 3) * 8
    op.write(op.source(2, B32) & ~(0xFF << offset) | byte << offset)


@meaning("v_sat_pk", "u8_i16")
def saturate_to_bytes(op: Operation) -> None:
    word, halves, byte = op.source(0, B32), op.format, op.result
    op.result = B16
    op.write(pack([byte.saturated(halves.part(word, n)) for n in (0, 1)], 8))


@meaning("v_ashr_pk", "u8_i32 i8_i32")
def shift_to_bytes(op: Operation) -> None:
    a, b, count = op.sources()
    byte = op.result
    op.result = B16
    op.write(pack([byte.saturated(each >> (count & 31)) for each in (a, b)], 8))
