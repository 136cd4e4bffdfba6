"""Floats of 8, 6 and 4 bits, and conversions to and from them.

AMD calls the kind with the wider fraction `fp`, and the kind with the wider exponent `bf`. The 8-bit floats
of gfx942 are not those of later processors: their bias is one more, and their only NaN takes the place of -0.
"""

from collections.abc import Sequence

from gpuasm.amd.semantics.conversions import narrowed
from gpuasm.amd.semantics.formats import B16, B32, FORMATS, Format
from gpuasm.amd.semantics.machine import Mode
from gpuasm.amd.semantics.operands import insert
from gpuasm.amd.semantics.operation import Operation
from gpuasm.amd.semantics.reals import is_finite, quiet_nan
from gpuasm.amd.semantics.registry import meaning, meanings
from gpuasm.emulator import floats
from gpuasm.emulator.floats import Rounding, convert
from gpuasm.emulator.values import (
    E2M1,
    E2M3,
    E3M2,
    E4M3,
    E5M2,
    F32,
    F64,
    Type,
    Value,
    constant,
    idiom,
    like,
    maximum,
    pack,
    select,
)

_STANDARD = {"fp8": E4M3, "bf8": E5M2, "fp6": E2M3, "bf6": E3M2, "fp4": E2M1}
_OF_GFX942 = {"fp8": Type("e4m3fnuz", 8, "float", 3, "fnuz"), "bf8": Type("e5m2fnuz", 8, "float", 2, "fnuz")}
#: But for their NaN, those of gfx942 are half of these.
_DOUBLED = {each: Type(each.name, 8, "float", each.fraction, "none") for each in _OF_GFX942.values()}
_BYTES, _SIXES, _WIDE = ("fp8", "bf8"), ("fp6", "bf6"), ("f32", "f16", "bf16")


def tiny_type(op: Operation, name: str) -> Type:
    return (_OF_GFX942 if op.chip.version < (9, 5, 0) else _STANDARD)[name]


def decoded(code: Value, type: Type) -> Value:
    """The single that the lowest bits of a word stand for."""
    if type not in _DOUBLED:
        return convert(code.view(type), F32)
    return select(code & type.mask == type.sign, quiet_nan(F32), convert(code.view(_DOUBLED[type]), F32) / 2)


def _encoded(op: Operation, value: Value, type: Type) -> Value:
    """The code of the number nearest to a double. A type without infinities and NaNs gives its largest."""
    if type not in _DOUBLED:
        return narrowed(op, value, type, Rounding.NEAREST).bits
    code = convert(value * 2, _DOUBLED[type]).bits
    top_exponent = (type.sign >> type.fraction + 1) - 1
    first_too_large = (2 - 2.0 ** -(type.fraction + 1)) * 2**top_exponent
    fits = is_finite(value) if op.mode.has(Mode.CLAMPS_OVERFLOW) else abs(value) < first_too_large
    return select(fits, select(code == type.sign, 0, code), type.sign)


@idiom
def _rounded_at_random(value: Value, type: Type, random: Value) -> Value:
    """Adds `random`, as a fraction of the last place that the type has, and then truncates."""
    bias = type.sign >> (type.fraction + 1)
    if type not in _DOUBLED:
        bias -= 1
    power = maximum(floats.exponent(value) - floats.exponent(like(1, F64)), 1 - bias) - type.fraction
    steps = floats.scale(abs(value), -power) + convert(random, F64) / 2**32
    magnitude = floats.scale(floats.whole(steps, Rounding.ZERO), power)
    return (magnitude.bits | value.bits & F64.sign).view(F64)


def _selected_byte(op: Operation, first_flag: int) -> int:
    """From `byte_sel`, or from two flags of `op_sel`."""
    byte: int = op.setting("byte_sel")
    return byte + op.flag("op_sel", first_flag) + 2 * op.flag("op_sel", first_flag + 1)


def _write_part(op: Operation, part: Value, width: int) -> None:
    """To the byte or the half of the destination that the instruction selects."""
    index = _selected_byte(op, 2) if width == 8 else op.is_high("vdst", -1)
    op.write_words("vdst", [insert(op.word("vdst"), part, index * width, width)])


def _unpacked(words: Sequence[Value], width: int) -> list[Value]:
    """Splits words into parts of `width` bits. Each is in the low bits of a word, with junk above it."""
    parts = []
    for start in range(0, 32 * len(words), width):
        number, offset = divmod(start, 32)
        part = words[number] >> offset
        parts.append(part | words[number + 1] << 32 - offset if offset + width > 32 else part)
    return parts


def _packed(parts: Sequence[Value], width: int) -> list[Value]:
    words = [constant(0)] * -(-len(parts) * width // 32)
    for n, part in enumerate(parts):
        number, offset = divmod(n * width, 32)
        words[number] |= part.bits << offset
        if offset + width > 32:
            words[number + 1] |= part.bits >> 32 - offset
    return words


# Without a scale.


@meanings({f"v_cvt_f32_{name}": name for name in _BYTES})
def widen_one(op: Operation, name: str) -> None:
    op.write(decoded(op.source(0) >> 8 * _selected_byte(op, 0), tiny_type(op, name)))


@meanings({f"v_cvt_pk_f32_{name}": name for name in _BYTES})
def widen_two(op: Operation, name: str) -> None:
    pair = op.source(0, B16)
    op.write_words("vdst", [decoded(pair >> 8 * n, tiny_type(op, name)) for n in (0, 1)])


@meanings({f"v_cvt_pk_{name}": name for name in _BYTES}, "f32")
def narrow_two(op: Operation, name: str) -> None:
    codes = [_encoded(op, convert(each, F64), tiny_type(op, name)) for each in op.sources()]
    _write_part(op, pack(codes, 8), 16)


@meanings({f"v_cvt_sr_{name}": name for name in _BYTES}, "f32")
def narrow_at_random(op: Operation, name: str) -> None:
    type = tiny_type(op, name)
    rounded = _rounded_at_random(convert(op.source(0), F64), type, op.source(1, B32))
    _write_part(op, _encoded(op, rounded, type), 8)


@meaning("v_prng", "b32")
def next_random(op: Operation) -> None:
    """One step of a shift register with linear feedback."""
    state = op.source(0)
    op.write(state << 1 ^ select(state.bit(31), 197, 0))


# With a scale, which is the last source. Widening multiplies by it, and narrowing divides.


def _scale(op: Operation) -> Value:
    """A double. Only the exponent of the single counts."""
    exponent = floats.exponent(op.unflushed(2 if "src2" in op.slots else 1, FORMATS["f32"]))
    return select(exponent == 0xFF, quiet_nan(F64), floats.scale(like(2.0**-127, F64), exponent))


def _scaled_up(op: Operation, codes: Sequence[Value], name: str, result: Format) -> list[Value]:
    scale = _scale(op)
    values = [convert(decoded(code, tiny_type(op, name)), F64) * scale for code in codes]
    return [narrowed(op, value, result.type, Rounding.NEAREST) for value in values]


def _kinds(pattern: str, names: Sequence[str]) -> dict[str, tuple[str, Format]]:
    return {
        "v_cvt_scalef32_" + pattern.format(tiny=name, wide=wide): (name, FORMATS[wide])
        for name in names
        for wide in _WIDE
    }


@meanings(_kinds("{wide}_{tiny}", _BYTES))
def scale_up_one(op: Operation, kind: tuple[str, Format]) -> None:
    (value,) = _scaled_up(op, [op.source(0) >> 8 * _selected_byte(op, 0)], *kind)
    if value.type is F32:
        op.write_words("vdst", [value])
    else:
        _write_part(op, value, 16)


@meanings(_kinds("pk_{wide}_{tiny}", (*_BYTES, "fp4")) | _kinds("pk32_{wide}_{tiny}", _SIXES))
def scale_up_many(op: Operation, kind: tuple[str, Format]) -> None:
    name, wide = kind
    width = tiny_type(op, name).bits
    if name in _SIXES:
        codes = _unpacked(op.words("src0", 6), width)
    else:
        pair = op.source(0, B16) if name in _BYTES else op.source(0) >> 8 * _selected_byte(op, 0)
        codes = [pair, pair >> width]
    op.write_words("vdst", _packed(_scaled_up(op, codes, name, wide), wide.bits))


@meanings(
    _kinds("pk_{tiny}_{wide}", (*_BYTES, "fp4"))
    | _kinds("pk32_{tiny}_{wide}", _SIXES)
    | _kinds("2xpk16_{tiny}_{wide}", _SIXES)
)
def scale_down(op: Operation, kind: tuple[str, Format]) -> None:
    """Singles come from the first two sources in turn, and narrower floats are packed in the first."""
    name, wide = kind
    type, scale, count = tiny_type(op, name), _scale(op), op.count("src0")
    if wide.bits == 16:
        values = [op.signed("src0", wide.part(word, n)) for word in op.words("src0", count) for n in (0, 1)]
    else:
        slots = "src0", "src1"
        values = [
            op.signed(slot, wide.part(op.words(slot, count)[n])) for n in range(count) for slot in slots
        ]
    words = _packed([_encoded(op, convert(value, F64) / scale, type) for value in values], type.bits)
    if name in _SIXES:
        op.write_words("vdst", words)
    else:
        _write_part(op, words[0], 2 * type.bits)
