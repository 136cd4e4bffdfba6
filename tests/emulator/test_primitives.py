"""The arithmetic and cross-lane primitives, against NumPy and exact fractions."""

import math
import operator
from fractions import Fraction

import numpy as np
import pytest

from gpuasm.emulator import effects, floats, lanes, values
from gpuasm.emulator.floats import Rounding
from gpuasm.emulator.values import BF16, E2M1, E4M3, E5M2, F16, F32, F64, I32, I64, U32, U64, constant

COUNT = 256
TYPES = {U32: np.uint32, I32: np.int32, U64: np.uint64, I64: np.int64}
DIRECTIONS = [Rounding.NEAREST, Rounding.ZERO, Rounding.DOWN, Rounding.UP]


def numbers(dtype, seed):
    rng = np.random.default_rng(seed)
    made = np.frombuffer(rng.bytes(COUNT * np.dtype(dtype).itemsize), dtype).copy()
    edges = np.array([0, 1, -1, 31, 32, 63, 64, -(2**31), 2**31 - 1, -(2**63)]).astype(dtype)
    made[::2] = rng.choice(edges, COUNT // 2)
    return made


@pytest.mark.parametrize("vectors", range(3))
@pytest.mark.parametrize("type", TYPES, ids=repr)
def test_integers_compute_as_numpy_does_and_fold_alike(either_toy, type, vectors):
    a, b = numbers(TYPES[type], 1), numbers(TYPES[type], 2)
    cases = [(each, each) for each in (operator.add, operator.sub, operator.mul, operator.xor)]
    cases += [(values.minimum, np.minimum), (values.maximum, np.maximum)]
    cases += [(lambda x, y: x * y + x,) * 2]
    cases += [
        (lambda x, y, test=test: test(x, y).to(type), test)
        for test in (operator.lt, operator.ge, operator.ne)
    ]
    cases += [
        (lambda x, y, shift=shift: shift(x, y.to(U32) & 127), lambda x, y, shift=shift: shift(x, y & 127))
        for shift in (operator.lshift, operator.rshift)
    ]
    for ours, theirs in cases:
        got = either_toy.compute(
            lambda x, y, ours=ours: ours(x.view(type), y.view(type)), a.dtype, a, b, vectors=vectors
        )
        assert np.array_equal(got, theirs(a, b))
        for n in range(24):
            assert ours(constant(int(a[n]), type), constant(int(b[n]), type)).known == int(got[n]) & type.mask


def test_every_truth_table_gives_itself():
    assert all(
        values.truth_table(n, *map(constant, (0xF0, 0xCC, 0xAA))).known & 0xFF == n for n in range(256)
    )


def test_bits_are_counted_and_reversed(toy):
    a = numbers(np.uint64, 3)
    assert toy.compute(values.count_ones, np.uint32, a).tolist() == [n.bit_count() for n in a.tolist()]
    assert toy.compute(values.leading_zeros, np.uint32, a).tolist() == [
        64 - n.bit_length() for n in a.tolist()
    ]
    assert toy.compute(values.reverse_bits, np.uint64, a).tolist() == [
        int(f"{n:064b}"[::-1], 2) for n in a.tolist()
    ]


def exact(code, type):
    bias = (1 << type.bits - 2 - type.fraction) - 1
    exponent, fraction = divmod(code & type.sign - 1, 1 << type.fraction)
    size = (fraction + (1 << type.fraction) * (exponent > 0)) * Fraction(2) ** (
        max(exponent, 1) - bias - type.fraction
    )
    return -size if code & type.sign else size


def rounded(number, type, rounding):
    """With no upper limit to the exponent."""
    bias = (1 << type.bits - 2 - type.fraction) - 1
    unit = Fraction(2) ** (1 - bias - type.fraction)
    while abs(number) >= unit * (2 << type.fraction):
        unit *= 2
    return [round, math.trunc, math.floor, math.ceil][rounding](number / unit) * unit


@pytest.mark.parametrize("rounding", DIRECTIONS)
@pytest.mark.parametrize("type", [F16, BF16, F32], ids=repr)
def test_a_fused_multiply_add_rounds_once(toy, type, rounding):
    rng = np.random.default_rng(4)
    a, b, c = (
        rng.integers(0, type.sign * 9 // 16, (3, COUNT), np.uint32)
        | rng.integers(0, 2, (3, COUNT), np.uint32) * type.sign
    )
    got = toy.compute(
        lambda *terms: floats.fma(*(term.view(type) for term in terms), rounding), np.uint32, a, b, c
    )
    for x, y, z, result in zip(
        *([exact(n, type) for n in each.tolist()] for each in (a, b, c, got)), strict=True
    ):
        assert result == rounded(x * y + z, type, rounding)


def test_a_tiny_addend_breaks_a_tie(toy):
    a, b, c = (np.full(32, code, np.uint32) for code in (0x3F88, 0x3F88, 0x0001))  # 1.0625 squared is a tie
    got = toy.compute(lambda *terms: floats.fma(*(term.view(BF16) for term in terms)), np.uint32, a, b, c)
    assert got[0] == 0x3F91


@pytest.mark.parametrize("vectors", range(3))
def test_halves_convert_as_numpy_does(either_toy, vectors):
    halves = np.arange(0, 1 << 16, 16, np.uint16).view(np.float16)
    singles = either_toy.compute(
        lambda x: floats.convert(x.view(F16), F32), np.float32, halves, vectors=vectors
    )
    assert np.array_equal(singles, halves.astype(np.float32), equal_nan=True)
    singles *= np.random.default_rng(5).choice(
        np.float32([1, 1 + 2**-11, 1.0007, 2, 1e-3, 1e-30]), len(singles)
    )
    back = either_toy.compute(
        lambda x: floats.convert(x.view(F32), F16), np.float16, singles, vectors=vectors
    )
    with np.errstate(all="ignore"):
        assert np.array_equal(back, singles.astype(np.float16), equal_nan=True)


@pytest.mark.parametrize(
    ("type", "finite", "codes"),
    [
        (E4M3, True, [0x7E, 0xFE, 0x38]),
        (E4M3, False, [0x7F, 0xFF, 0x38]),
        (E5M2, False, [0x7C, 0xFC, 0x3C]),
        (E2M1, True, [7, 15, 2]),
    ],
)
def test_what_is_too_large_for_a_small_float(toy, type, finite, codes):
    given = np.resize(np.float32([1e9, -np.inf, 1]), 32)
    assert (
        toy.compute(lambda x: floats.convert(x.view(F32), type, finite=finite), np.uint32, given)[:3].tolist()
        == codes
    )


@pytest.mark.parametrize("type", TYPES, ids=repr)
def test_conversion_to_an_integer_saturates(toy, type):
    limits = np.iinfo(TYPES[type])
    given = np.resize([np.nan, 1e30, -1e30, 2.5, 3.5, 2.0**31 - 1], 32)
    got = toy.compute(lambda x: floats.convert(x.view(F64), type), TYPES[type], given)
    assert got[:6].tolist() == [0, limits.max, limits.min, 2, 4, 2**31 - 1]


@pytest.mark.parametrize("vectors", range(3))
@pytest.mark.parametrize("rounding", DIRECTIONS)
@pytest.mark.parametrize("type", [U32, U64, I64], ids=repr)
def test_an_integer_converts_in_each_direction(toy, type, rounding, vectors):
    given = numbers(TYPES[type], 6)[:32]
    got = toy.compute(
        lambda x: floats.convert(x.view(type), F32, rounding), np.uint32, given, vectors=vectors
    )
    assert [exact(n, F32) for n in got.tolist()] == [
        rounded(Fraction(n), F32, rounding) for n in given.tolist()
    ]
    assert not got[given == 0].any()


def test_a_nan_has_the_architectures_bits_and_loses_to_a_number(toy):
    given = np.resize(np.float32([np.inf, -0.0]), 32)
    assert toy.compute(lambda x: x.view(F32) * 0.0, np.uint32, given)[0] == 0x7FFFFFFF
    assert toy.compute(lambda x: values.minimum(x.view(F32) * 0.0, 0.0), np.uint32, given)[:2].tolist() == [
        0,
        1 << 31,
    ]


def test_values_cross_lanes(either_toy):
    toy, width = either_toy, either_toy.width
    given = np.random.default_rng(7).integers(0, 5, width, np.uint32)
    odd = sum(1 << lane for lane in range(width) if given[lane] & 1)

    def sum_of_odd(x):
        with effects.when(x.bit(0)):
            return lanes.reduce(operator.add, x, width)

    assert np.array_equal(
        toy.compute(lambda x: lanes.shuffle(x, lanes.lane_id() + 1), np.uint32, given), np.roll(given, -1)
    )
    assert np.array_equal(
        toy.compute(lambda x: lanes.scatter(x, lanes.lane_id() + 1), np.uint32, given), np.roll(given, 1)
    )
    assert set(toy.compute(lambda x: lanes.ballot(x.bit(0)), np.uint64, given)) == {odd}
    assert np.array_equal(
        toy.compute(lambda x: lanes.lanes_of(constant(odd, U64)).to(U32), np.uint32, given), given & 1
    )
    assert set(toy.compute(sum_of_odd, np.uint32, given)) == {given[given & 1 == 1].sum()}
    assert toy.compute(lanes.match, np.uint64, given)[0] == sum(
        1 << n for n in range(width) if given[n] == given[0]
    )
