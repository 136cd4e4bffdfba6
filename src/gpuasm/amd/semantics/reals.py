"""Floating-point arithmetic, in each lane or in the scalar unit."""

import math
from collections.abc import Callable

from gpuasm.amd.semantics.formats import FORMATS, HALF, SINGLE
from gpuasm.amd.semantics.integers import median
from gpuasm.amd.semantics.machine import Mode
from gpuasm.amd.semantics.operands import insert
from gpuasm.amd.semantics.operation import Operation
from gpuasm.amd.semantics.registry import meaning, meanings
from gpuasm.emulator import effects, floats
from gpuasm.emulator.floats import Rounding, convert, flush, is_nan
from gpuasm.emulator.values import (
    F16,
    F32,
    F64,
    Type,
    Value,
    constant,
    idiom,
    like,
    maximum,
    minimum,
    select,
    widened,
)

FLOATS = "f16 f32 f64"
#: Multiplying by 2 to this power makes any denormal double normal.
_NORMALISING = 64


def quiet_nan(type: Type) -> Value:
    return constant(type.quiet_nan, type)


@idiom
def is_finite(value: Value) -> Value:
    return abs(value) < floats.infinity(value.type)


# Sums and products.


@meaning("v_add v_pk_add s_add", FLOATS)
def add(op: Operation) -> None:
    a, b = op.sources()
    op.write(floats.add(a, b, op.rounding))


@meanings({"v_sub s_sub": False, "v_subrev": True}, FLOATS)
def subtract(op: Operation, is_reversed: bool) -> None:
    a, b = op.sources()
    op.write(floats.add(b, -a, op.rounding) if is_reversed else floats.add(a, -b, op.rounding))


@meaning("v_mul v_pk_mul s_mul", FLOATS)
def multiply(op: Operation) -> None:
    a, b = op.sources()
    op.write(floats.multiply(a, b, op.rounding))


Terms = Callable[[Operation], tuple[Value, Value, Value]]


def _three_sources(op: Operation) -> tuple[Value, Value, Value]:
    return op.source(0), op.source(1), op.source(2)


def _onto_destination(op: Operation) -> tuple[Value, Value, Value]:
    return op.source(0), op.source(1), op.accumulator()


def _adding_literal(op: Operation) -> tuple[Value, Value, Value]:
    return op.source(0), op.source(1), op.literal()


def _times_literal(op: Operation) -> tuple[Value, Value, Value]:
    return op.source(0), op.literal(), op.source(1)


@meaning("v_fma_legacy", "f16")
@meaning("v_fma v_pk_fma", FLOATS)
def fused(op: Operation) -> None:
    op.write(floats.fma(*_three_sources(op), op.rounding))


@meanings(
    {
        "v_fmac v_pk_fmac s_fmac": _onto_destination,
        "v_fmaak s_fmaak": _adding_literal,
        "v_fmamk s_fmamk": _times_literal,
    },
    FLOATS,
)
def fused_short(op: Operation, terms: Terms) -> None:
    op.write(floats.fma(*terms(op), op.rounding))


@idiom
def _unfused(a: Value, b: Value, c: Value, rounding: Rounding) -> Value:
    """Rounds twice, and has no denormals in any mode."""
    product = flush(floats.multiply(flush(a), flush(b), rounding))
    return flush(floats.add(product, flush(c), rounding))


@meanings({"v_mad_legacy": _three_sources}, "f16")
@meanings(
    {
        "v_mad": _three_sources,
        "v_mac": _onto_destination,
        "v_madak": _adding_literal,
        "v_madmk": _times_literal,
    },
    "f16 f32",
)
def unfused(op: Operation, terms: Terms) -> None:
    op.write(_unfused(*terms(op), op.rounding))


def _zero_wins(a: Value, b: Value) -> tuple[Value, Value]:
    """Factors for the legacy rule, by which zero times anything is +0."""
    is_zero = (a == 0) | (b == 0)
    return select(is_zero, 0, a), select(is_zero, 0, b)


@meaning("v_mul_legacy v_mul_dx9_zero", "f32")
def multiply_legacy(op: Operation) -> None:
    op.write(floats.multiply(*_zero_wins(*op.sources()), op.rounding))


@meanings(
    {
        "v_fma_legacy v_fma_dx9_zero v_mad_legacy": _three_sources,
        "v_fmac_legacy v_fmac_dx9_zero v_mac_legacy": _onto_destination,
    },
    "f32",
)
def multiply_add_legacy(op: Operation, terms: Terms) -> None:
    a, b, c = terms(op)
    function = floats.fma if op.name.startswith("v_fma") else _unfused
    op.write(function(*_zero_wins(a, b), c, op.rounding))


def _mixed_source(op: Operation, index: int) -> Value:
    """A half where `op_sel_hi` is set, and else a single."""
    word, is_high = op.fetch(index), op.flag("op_sel", index)
    if op.flag("op_sel_hi", index):
        value = HALF.part(word, is_high)
    else:
        inline = op.inline_float(index)
        value = SINGLE.part(word) if inline is None else like(inline, F32)
    return widened(op.flushed(op.signed(op.slot(index), value)))


def _mixed(op: Operation) -> Value:
    a, b, c = (_mixed_source(op, index) for index in range(3))
    function = floats.fma if op.name.startswith("v_fma") else _unfused
    return function(a, b, c, op.mode.rounding(F32))


@meaning("v_fma_mix v_mad_mix", "f32")
def mix(op: Operation) -> None:
    op.write(_mixed(op))


@meanings({"v_fma_mixlo v_mad_mixlo": 0, "v_fma_mixhi v_mad_mixhi": 16}, "f16")
def mix_to_half(op: Operation, offset: int) -> None:
    half = op.finished(convert(_mixed(op), F16, op.rounding))
    op.write_words("vdst", [insert(op.word("vdst"), half, offset, 16)])


# Minima and maxima.

Extreme = Callable[[Value, Value], Value]


def _is_signalling(value: Value) -> Value:
    return is_nan(value) & ~value.bit(value.type.fraction - 1)


def _extreme(op: Operation, which: Extreme, a: Value, b: Value) -> Value:
    """A number wins over a NaN, but never in `minimum` and `maximum`, nor in IEEE mode if the NaN signals."""
    number = convert(which(widened(a), widened(b)), a.type)
    if "imum" in op.name:
        return select(is_nan(a) | is_nan(b), quiet_nan(a.type), number)
    if op.mode.has(Mode.IEEE) and op.chip.major < 12:
        return select(_is_signalling(a) | _is_signalling(b), quiet_nan(a.type), number)
    return number


@meanings(
    {
        "v_min v_pk_min s_min v_min_num v_pk_min_num s_min_num v_minimum v_pk_minimum s_minimum": (minimum,),
        "v_max v_pk_max s_max v_max_num v_pk_max_num s_max_num v_maximum v_pk_maximum s_maximum": (maximum,),
        "v_min3 v_min3_num v_minimum3 v_pk_minimum3": (minimum, minimum),
        "v_max3 v_max3_num v_maximum3 v_pk_maximum3": (maximum, maximum),
        "v_minmax v_minmax_num v_minimummaximum": (minimum, maximum),
        "v_maxmin v_maxmin_num v_maximumminimum": (maximum, minimum),
    },
    FLOATS,
)
def extremes(op: Operation, steps: tuple[Extreme, ...]) -> None:
    result, *others = op.sources()
    for which, other in zip(steps, others, strict=True):
        result = _extreme(op, which, result, other)
    op.write(result)


@meaning("v_med3 v_med3_num", "f16 f32")
def middle(op: Operation) -> None:
    """With a NaN among the three, it is the least."""
    a, b, c = op.sources()
    least = _extreme(op, minimum, _extreme(op, minimum, a, b), c)
    number = convert(median(widened(a), widened(b), widened(c)), a.type)
    op.write(select(is_nan(a) | is_nan(b) | is_nan(c), least, number))


# Whole numbers, fractions and exponents.


@meanings(
    {
        "v_trunc s_trunc": Rounding.ZERO,
        "v_floor s_floor": Rounding.DOWN,
        "v_ceil s_ceil": Rounding.UP,
        "v_rndne s_rndne": Rounding.NEAREST,
    },
    FLOATS,
)
def round_to_whole(op: Operation, rounding: Rounding) -> None:
    op.write(floats.whole(op.source(0), rounding))


@meaning("v_fract", FLOATS)
def fraction(op: Operation) -> None:
    """It never rounds up to 1."""
    value = op.source(0)
    rest = floats.add(value, -floats.whole(value, Rounding.DOWN), op.rounding)
    just_below_one = (like(1, value.type).bits - 1).view(value.type)
    op.write(select(rest == 1, just_below_one, rest))


@meaning("v_ldexp", FLOATS)
def scale(op: Operation) -> None:
    exponent = op.source(1, FORMATS["i16" if op.format.bits == 16 else "i32"])
    op.write(floats.scale(op.source(0), exponent, op.rounding))


@idiom
def _binary_exponent(value: Value) -> Value:
    """The power of two that leaves a magnitude from 1/2 up to 1; or 0, where there is none."""
    wide = convert(value, F64)
    is_denormal = floats.exponent(wide) == 0
    stored = select(
        is_denormal, floats.exponent(wide * 2.0**_NORMALISING) - _NORMALISING, floats.exponent(wide)
    )
    return select(is_finite(wide) & (wide != 0), stored - floats.exponent(like(0.5, F64)), 0)


@meaning("v_frexp_exp", "i16_f16 i32_f32 i32_f64")
def exponent_part(op: Operation) -> None:
    op.write(_binary_exponent(op.source(0)))


@meaning("v_frexp_mant", FLOATS)
def mantissa_part(op: Operation) -> None:
    value = op.source(0)
    op.write(floats.scale(value, -_binary_exponent(value)))


# Approximations. Each is computed as a double and then rounded, which is within the hardware's error.


def _radians(turns: Value) -> Value:
    return (turns - floats.whole(turns, Rounding.NEAREST)) * math.tau


_FUNCTIONS: dict[str, Callable[[Value], Value]] = {
    "v_rcp v_rcp_iflag v_s_rcp": lambda x: 1 / x,
    "v_sqrt v_s_sqrt": floats.sqrt,
    "v_rsq v_s_rsq": lambda x: 1 / floats.sqrt(x),
    "v_exp v_exp_legacy v_s_exp": lambda x: floats.function("exp2", x),
    "v_log v_log_legacy v_s_log": lambda x: floats.function("log2", x),
    "v_sin": lambda turns: floats.function("sin", _radians(turns)),
    "v_cos": lambda turns: floats.function("cos", _radians(turns)),
}


@meanings(_FUNCTIONS, FLOATS)
def approximation(op: Operation, function: Callable[[Value], Value]) -> None:
    """For singles, only the sine and the cosine keep denormals."""
    effects.approximate()
    value = op.source(0)
    if value.type is F32 and not op.name.startswith(("v_sin", "v_cos")):
        op.write(flush(convert(function(convert(flush(value), F64)), F32)))
    else:
        op.write(convert(function(convert(value, F64)), value.type))
