"""Conversions between numbers. Where two modifiers name types, the result's comes first."""

from typing import NamedTuple

from gpuasm.emulator import floats
from gpuasm.emulator.effects import Unsupported
from gpuasm.emulator.floats import Rounding
from gpuasm.emulator.matrices import E8M0
from gpuasm.emulator.values import (
    BF16,
    E2M1,
    E2M3,
    E3M2,
    E4M3,
    E5M2,
    F16,
    F32,
    F64,
    I32,
    I64,
    TF32,
    U32,
    U64,
    Type,
    Value,
    clamp,
    clamp_to_bits,
    maximum,
    pack,
    select,
)
from gpuasm.isa.operands import Immediate
from gpuasm.nvidia.semantics.bits import BYTES
from gpuasm.nvidia.semantics.halves import rectified
from gpuasm.nvidia.semantics.operands import Operation, meaning
from gpuasm.nvidia.semantics.reals import ROUNDINGS, one_half


class Integer(NamedTuple):
    bits: int
    signed: bool

    @property
    def type(self) -> Type:
        """The type of the registers that hold it."""
        if self.bits == 64:
            return I64 if self.signed else U64
        return I32 if self.signed else U32

    def clamped(self, value: Value) -> Value:
        return clamp_to_bits(value, self.bits, self.signed)


_INTEGERS = {f"{sign}{bits}": Integer(bits, sign == "S") for sign in "US" for bits in (8, 16, 32, 64)}
_FLOATS = {"F16": F16, "BF16": BF16, "F32": F32, "F64": F64}
#: Those of 6 bits take a byte each too.
_BYTE_FLOATS = {"E5M2": E5M2, "E4M3": E4M3, "E3M2": E3M2, "E2M3": E2M3, "E8": E8M0}
_TO_WHOLE = {"TRUNC": Rounding.ZERO, "FLOOR": Rounding.DOWN, "CEIL": Rounding.UP}
_HALVES = {"H0": 0, "H1": 16}


def _float_source(op: Operation, type: Type, flushes: bool) -> Value:
    value = one_half(op, "src0", type) if type.bits == 16 else op.read("src0", type)
    return floats.flush(value) if flushes and type is F32 else value


@meaning("I2F UI2F I2FP UI2FP")
def integer_to_float(op: Operation) -> None:
    integer = op.choice(_INTEGERS, _INTEGERS["S32"])
    value = op.read("src0", integer.type)
    if integer.bits == 64 and isinstance(op.slots["src0"], Immediate):
        value <<= 32  # it is the upper half, as a double's is
    if integer.bits < 32:
        offset = op.mark("src0", BYTES if integer.bits == 8 else _HALVES, 0)
        value = value.field(offset, integer.bits, integer.signed)
    op.write(floats.convert(value, op.choice(_FLOATS, F32), op.choice(ROUNDINGS, Rounding.NEAREST)))


def _to_integer(value: Value, integer: Integer, rounding: Rounding, nan_is_zero: bool) -> Value:
    """Without `.NTZ`, a NaN gives only the top bit."""
    if integer.bits < 32:
        result = floats.to_small_integer(value, integer.bits, integer.signed, rounding)
    else:
        result = floats.convert(value, integer.type, rounding)
    if nan_is_zero:
        return result
    top_bit = 1 << integer.bits - 1
    return select(floats.is_nan(value), -top_bit if integer.signed else top_bit, result)


@meaning("F2I UF2I")
def float_to_integer(op: Operation) -> None:
    integer = op.choice(_INTEGERS, _INTEGERS["S32"])
    value = _float_source(op, op.choice(_FLOATS, F32), op.has("FTZ"))
    op.write(_to_integer(value, integer, op.choice(_TO_WHOLE, Rounding.NEAREST), op.has("NTZ")))


@meaning("F2F UF2F")
def float_to_float(op: Operation) -> None:
    type, source, flushes = op.choice(_FLOATS), op.choice(_FLOATS), op.has("FTZ")
    result = floats.convert(_float_source(op, source, flushes), type, op.choice(ROUNDINGS, Rounding.NEAREST))
    op.write(floats.flush(result) if flushes and type is F32 else result)


@meaning("FRND UFRND")
def round_to_whole(op: Operation) -> None:
    value = _float_source(op, op.choice(_FLOATS, F32), op.has("FTZ"))
    op.write(floats.whole(value, op.choice(_TO_WHOLE, Rounding.NEAREST)))


@meaning("I2I UI2I")
def integer_to_integer(op: Operation) -> None:
    integer = op.choice(_INTEGERS)
    op.word("S32")
    op.word("SAT")
    op.write(integer.clamped(op.read("src0", I32)).field(0, integer.bits))


def _third_source(op: Operation) -> Value:
    """The third source, from the half that it picks."""
    return op.read("src2") >> op.mark("src2", _HALVES, 0)


def _merged(op: Operation, low: Value, high: Value, bits: int) -> Value:
    """Packs two results of `bits` bits, and fills the rest of the word from the third source."""
    return pack([low, high], bits) | _third_source(op) << 2 * bits


@meaning("I2IP UI2IP")
def integers_to_packed(op: Operation) -> None:
    integer = op.choice(_INTEGERS)
    op.word("S32")
    is_rectified = op.word("SAT SATRELU") == "SATRELU" or op.has("RELU")
    high, low = (integer.clamped(op.read(slot, I32)) for slot in ("src0", "src1"))
    if is_rectified:
        high, low = maximum(high, 0), maximum(low, 0)
    op.write(_merged(op, low, high, integer.bits))


@meaning("F2IP UF2IP")
def floats_to_packed_integers(op: Operation) -> None:
    integer = op.choice(_INTEGERS)
    rounding = op.choice(_TO_WHOLE, Rounding.NEAREST)
    nan_is_zero = op.has("NTZ")
    op.word("F32")
    high, low = (_to_integer(op.read(slot, F32), integer, rounding, nan_is_zero) for slot in ("src0", "src1"))
    if op.has("RELU"):
        high, low = maximum(high, 0), maximum(low, 0)
    op.write(_merged(op, low, high, integer.bits))


def _to_power(value: Value, rounding: Rounding, is_finite: bool) -> Value:
    """The magnitude as a power of two. Code 0 is 2**-127, which lies among the denormals of a single."""
    if rounding not in (Rounding.ZERO, Rounding.UP):
        raise Unsupported("rounding to the nearest power of two has no semantics")
    magnitude = abs(floats.convert(value, F32)).bits
    code = magnitude >> F32.fraction
    if rounding == Rounding.UP:
        rounded_up = (magnitude + (1 << F32.fraction) - 1) >> F32.fraction
        code = select(magnitude <= 1 << (F32.fraction - 1), 0, rounded_up)
    return select(floats.is_nan(value), 0xFF, clamp(code, 0, 0xFE if is_finite else 0xFF))


def _scaled(value: Value, power: Value) -> Value:
    return floats.convert(value, F64) * floats.convert(_from_power(power), F64)


def _from_power(code: Value) -> Value:
    return select(code == 0xFF, 0x7FFF, maximum(code << BF16.fraction, 1 << BF16.fraction - 1)).view(BF16)


@meaning("F2FP UF2FP")
def floats_to_packed(op: Operation) -> None:
    """The first source goes to the high position."""
    formats = {**_FLOATS, **_BYTE_FLOATS, "TF32": TF32, "E2M1": E2M1}
    type, source = op.choice(formats, F16), op.choice(formats, F32)
    rounding = op.choice(ROUNDINGS, Rounding.NEAREST)
    is_finite, is_rectified = op.has("SATFINITE"), op.has("RELU")

    width = 4 if E2M1 in (type, source) else 8

    def converted(value: Value) -> Value:
        if source is E8M0:
            return _from_power(value.bits)
        if type is E8M0:
            return _to_power(value, rounding, is_finite)
        return floats.convert(rectified(value) if is_rectified else value, type, rounding, finite=is_finite)

    packing = op.word("PACK_AB PACK_B MERGE_C PACK_AB_MERGE_C UNPACK_B UNPACK_B_MERGE_C")
    match packing, type.bits, source.bits:
        case "PACK_AB", 16, 32:
            op.write(pack([converted(op.read(slot, F32)) for slot in ("src1", "src0")], 16))
        case "MERGE_C", 16, 32:
            op.write(converted(op.read("src1", F32)).bits | _third_source(op) << 16)
        case "PACK_B", TF32.bits, 32:
            op.write(converted(op.read("src1", F32)).bits << 32 - TF32.bits)
        case "PACK_AB_MERGE_C", 4 | 6 | 8, 32:
            op.write(_merged(op, converted(op.read("src1", F32)), converted(op.read("src0", F32)), width))
        case "UNPACK_B_MERGE_C", 4 | 6 | 8, 16:
            low, high = (converted(op.read("src1").part(index, source)) for index in range(2))
            op.write(_merged(op, low, high, width))
        case "UNPACK_B", 16, 4 | 6 | 8:
            pair = op.read("src1") >> op.mark("src1", BYTES if width == 4 else _HALVES, 0)
            values = [(pair >> offset).view(source) for offset in (0, width)]
            if "src2" in op.slots and source is not E8M0:
                powers = _third_source(op)
                values = [_scaled(value, powers.field(8 * n, 8)) for n, value in enumerate(values)]
            op.write(pack([converted(value) for value in values], 16))
        case _:
            raise Unsupported(f"{op.mnemonic} from {source} to {type} has no semantics")
