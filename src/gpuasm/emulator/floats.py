"""Floating-point primitives, for every format. Each rounds once, and keeps denormals unless it is `flush`ed.

A NaN result has the bits that the `Architecture` gives for its type.
"""

from enum import IntEnum
from typing import Literal

from gpuasm.emulator.values import (
    F32,
    F64,
    I32,
    Like,
    Type,
    Value,
    clamp,
    clamp_to_bits,
    constant,
    idiom,
    like,
    select,
    widened,
)


class Rounding(IntEnum):
    NEAREST = 0
    ZERO = 1
    DOWN = 2
    UP = 3
    #: To the nearest, with ties away from zero. Only conversions to narrow formats have it.
    AWAY = 4


NEAREST = Rounding.NEAREST


def add(a: Value, b: Like, rounding: Rounding = NEAREST) -> Value:
    if a.type.bits < 32:
        return fma(a, 1, b, rounding)
    return Value("add", a.type, (a, like(b, a.type)), rounding)


def multiply(a: Value, b: Like, rounding: Rounding = NEAREST) -> Value:
    if a.type.bits < 32:
        return convert(convert(a, F64) * convert(like(b, a.type), F64), a.type, rounding)
    return Value("mul", a.type, (a, like(b, a.type)), rounding)


def fma(a: Value, b: Like, c: Like, rounding: Rounding = NEAREST) -> Value:
    """`a * b + c`."""
    terms = (a, like(b, a.type), like(c, a.type))
    if a.type.bits >= 32:
        return Value("fma", a.type, terms, rounding)
    if rounding == NEAREST:
        return convert(fma_unrounded(*terms), a.type)
    wide = tuple(convert(term, F64) for term in terms)
    return convert(Value("fma", F64, wide, rounding), a.type, rounding)


def fma_unrounded(a: Value, b: Value, c: Value) -> Value:
    """`a * b + c` of singles or narrower floats, as a double that narrows as the exact sum would."""
    return Value("fma_to_odd", F64, (convert(a, F64), convert(b, F64), convert(c, F64)))


def sqrt(value: Value, rounding: Rounding = NEAREST) -> Value:
    if value.type.bits < 32:
        return convert(sqrt(convert(value, F64)), value.type, rounding)
    return Value("sqrt", value.type, (value,), rounding)


def function(name: Literal["exp2", "log2", "sin", "cos", "tanh"], value: Value) -> Value:
    """Computed as a double by the host's library, and then rounded. Angles are in radians."""
    return convert(Value(name, F64, (convert(value, F64),)), value.type)


@idiom
def scale(value: Value, exponent: Like, rounding: Rounding = NEAREST) -> Value:
    """`value * 2**exponent`."""
    scaled = Value("scale", F64, (convert(value, F64), like(exponent, I32)), rounding)
    return convert(scaled, value.type, rounding)


@idiom
def whole(value: Value, rounding: Rounding) -> Value:
    """Rounded to a whole number, of the same type."""
    return convert(Value("whole", F64, (convert(value, F64),), rounding), value.type)


def convert(value: Value, type: Type, rounding: Rounding = NEAREST, *, finite: bool = False) -> Value:
    """Between floats, or between a float and an integer.

    To an integer it saturates, and a NaN gives 0. To a narrow float with `finite`, what is too large gives
    the largest number.
    """
    source = value.type
    if source is type and not finite:
        return value
    if type.kind != "float":
        value = convert(value, F64)
        if rounding != Rounding.ZERO:
            value = whole(value, rounding)
        return Value("convert", type, (value,))
    if type.bits < 32:
        return Value("narrow", type, (convert(value, F64, rounding),), (rounding, finite))
    value = widened(value)
    if value.type is type:
        return value
    is_exact = type is F64 and source.bits <= 32
    return Value("convert", type, (value,), NEAREST if is_exact else rounding)


@idiom
def to_small_integer(value: Value, bits: int, signed: bool, rounding: Rounding) -> Value:
    """An `I32` that is saturated to `bits` bits."""
    return clamp_to_bits(convert(value, I32, rounding), bits, signed)


@idiom
def flush(value: Value) -> Value:
    """Zero of the same sign for a denormal."""
    type = value.type
    is_tiny = value.bits & type.infinity == 0
    return select(is_tiny, value.bits & type.sign, value.bits).view(type)


@idiom
def is_nan(value: Value) -> Value:
    return value != value


@idiom
def saturate(value: Value) -> Value:
    """Clamped to the range from +0 to 1. A NaN gives +0."""
    return convert(clamp(widened(value), 0, 1), value.type)


@idiom
def exponent(value: Value) -> Value:
    """The exponent field, as it is stored."""
    type = value.type
    return value.field(type.fraction, type.bits - 1 - type.fraction).to(I32)


def infinity(type: Type = F32) -> Value:
    return constant(type.infinity, type)
