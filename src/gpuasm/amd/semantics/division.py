"""The steps from which compilers make an exact division, and the reduction of a large angle.

A division refines a reciprocal, which fails if any intermediate result overflows or is denormal. So
`v_div_scale` first moves the operands towards the middle of the range. Where that changes the quotient it
sets `vcc`, and the last step, `v_div_fmas`, moves the quotient back. `v_div_fixup` settles the special cases.
"""

from functools import cache
from typing import NamedTuple

from gpuasm.amd.semantics.formats import B32
from gpuasm.amd.semantics.machine import VCC
from gpuasm.amd.semantics.operation import Operation
from gpuasm.amd.semantics.reals import FLOATS, is_finite, quiet_nan
from gpuasm.amd.semantics.registry import meaning
from gpuasm.emulator import floats, lanes
from gpuasm.emulator.floats import Rounding, convert, exponent, is_nan
from gpuasm.emulator.values import F32, F64, I32, U64, Value, constant, idiom, like, maximum, select


class Range(NamedTuple):
    #: What operands are scaled by.
    factor: float
    least_normal: float
    #: A quotient is huge if the exponents differ by this much.
    huge: int
    #: A numerator is tiny up to this stored exponent. Its remainder would be denormal.
    tiny: int


_RANGES = {F32: Range(2.0**64, 2.0**-126, 96, 23), F64: Range(2.0**128, 2.0**-1022, 768, 53)}


@meaning("v_div_scale", "f32 f64")
def scale_operand(op: Operation) -> None:
    """The first source is whichever of the other two is wanted."""
    wanted, denominator, numerator = op.sources()
    factor, least_normal, huge, tiny = _RANGES[wanted.type]
    is_denominator = wanted == denominator

    has_huge_quotient = exponent(numerator) - exponent(denominator) >= huge
    has_tiny_quotient = abs(convert(numerator, F64) / convert(denominator, F64)) < least_normal
    has_tiny_reciprocal = abs(denominator) > 1 / least_normal
    has_tiny_operand = (abs(denominator) < least_normal) | (exponent(numerator) <= tiny)

    one, up, down = (like(each, wanted.type) for each in (1, factor, 1 / factor))
    for_both = select(has_tiny_reciprocal, down, select(has_tiny_operand, up, one))
    for_tiny = select(has_tiny_reciprocal, select(is_denominator, down, one), select(is_denominator, one, up))
    chosen = select(
        has_huge_quotient, select(is_denominator, up, one), select(has_tiny_quotient, for_tiny, for_both)
    )

    has_zero = (numerator == 0) | (denominator == 0)
    op.write(select(has_zero, quiet_nan(wanted.type), wanted * chosen))
    op.write_truth("sdst", ~has_zero & (has_huge_quotient | has_tiny_quotient))


@meaning("v_div_fmas", "f32 f64")
def finish_quotient(op: Operation) -> None:
    """The addend is the quotient so far, whose size shows which way it was scaled. Denormals are kept."""
    a, b, c = (op.unflushed(index) for index in range(3))
    factor = _RANGES[c.type].factor
    way_back = select(abs(c) >= 2, like(factor, F64), 1 / factor)
    scale = select(lanes.lanes_of(op.lane_mask(VCC)), way_back, 1)
    if c.type is F32:
        op.write(convert(floats.fma_unrounded(a, b, c) * scale, F32, op.rounding))
    elif op.rounding != Rounding.NEAREST:
        op.write(floats.multiply(floats.fma(a, b, c, op.rounding), scale, op.rounding))
    else:
        op.write(_scaled_fma(a, b, c, scale))


@idiom
def _scaled_fma(a: Value, b: Value, c: Value, scale: Value) -> Value:
    """`(a * b + c) * scale` of doubles, rounded once even where it is denormal.

    Rounding twice errs only if the first result is a tie for the second. The sum's other neighbour then
    lies on the right side of that tie.
    """
    below, nearest, above = (
        floats.fma(a, b, c, each) for each in (Rounding.DOWN, Rounding.NEAREST, Rounding.UP)
    )
    half_step = 2.0**-1074 * _RANGES[F64].factor / 2
    is_tie = abs(nearest * scale / scale - nearest) == half_step
    return select(is_tie, select(nearest == below, above, below), nearest) * scale


@meaning("v_div_fixup v_div_fixup_legacy", FLOATS)
def fix_special_cases(op: Operation) -> None:
    quotient, denominator, numerator = op.sources()
    type, infinity = quotient.type, floats.infinity(quotient.type)
    is_infinite = (denominator == 0) | (abs(numerator) == infinity)
    is_zero = (numerator == 0) | (abs(denominator) == infinity)
    is_undefined = is_nan(numerator) | is_nan(denominator) | is_infinite & is_zero

    magnitude = select(is_finite(quotient) & ~is_infinite, abs(quotient), infinity)
    sign = (numerator.bits ^ denominator.bits) & type.sign
    signed = (select(is_zero, 0, magnitude).bits | sign).view(type)
    op.write(select(is_undefined, quiet_nan(type), signed))


#: The bits of 2/π that the hardware holds, and those in one piece of it.
_KNOWN_BITS, _PIECE = 1201, 53
#: An angle with a higher stored exponent makes whole turns of the first bits, so they are skipped.
_FIRST_SKIPPING = 1077
#: From this stored exponent the pieces would underflow, so they are scaled up by `_BOOST`.
_FIRST_BOOSTED, _BOOST = 1968, 128


@meaning("v_trig_preop", "f64")
def piece_of_two_over_pi(op: Operation) -> None:
    """The second source counts pieces, from the first that matters for the angle in the first."""
    size = exponent(op.source(0))
    start = (op.source(1, B32) & 31) * _PIECE + maximum(size - _FIRST_SKIPPING, 0)
    piece = _bits_of_two_over_pi(start) >> 64 - _PIECE
    power = select(size >= _FIRST_BOOSTED, _BOOST, 0) - start - _PIECE
    op.write(floats.scale(convert(piece, F64), power.view(I32), Rounding.ZERO))


@idiom
def _bits_of_two_over_pi(start: Value) -> Value:
    """The 64 that follow the first `start` bits after the point."""
    first = second = constant(0, U64)
    for number, word in enumerate(_two_over_pi()):
        first = select(start >> 6 == number, word, first)
        second = select((start >> 6) + 1 == number, word, second)
    return first << (start & 63) | second >> 64 - (start & 63)


@cache
def _two_over_pi() -> list[int]:
    """In words of 64 bits, the highest first. π is from Machin's formula."""
    count = -(-_KNOWN_BITS // 64)
    one = 1 << 64 * (count + 1)

    def arccotangent(x: int) -> int:
        return sum((-1) ** n * (one // x ** (2 * n + 1) // (2 * n + 1)) for n in range(one.bit_length() // 4))

    pi = 16 * arccotangent(5) - 4 * arccotangent(239)
    bits = (2 * one << _KNOWN_BITS) // pi << 64 * count - _KNOWN_BITS
    return [bits >> 64 * n & U64.mask for n in reversed(range(count))]
