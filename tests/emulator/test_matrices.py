"""The matrix primitives, against exact arithmetic in fractions."""

import math
from fractions import Fraction
from functools import cache

import numpy as np
import pytest

from gpuasm.emulator import effects, lanes, matrices
from gpuasm.emulator.effects import Space
from gpuasm.emulator.matrices import E8M0, I4, I8, U2, U8, Sum
from gpuasm.emulator.values import BF16, E2M1, E2M3, E4M3, F16, F32, F64, I32, TRUE, U64

RANDOM = np.random.default_rng(0)


@cache
def row_in_each_lane(rows, columns, bits):
    return matrices.layout(rows, columns, lambda row, column: (row, column * bits))


def given(toy, array, type, columns=None):
    """A function that describes the matrix whose rows are those of an array, tightly packed."""
    data = np.ascontiguousarray(array).view(np.uint8)
    padded = np.zeros((toy.width, -(-data.shape[1] // 4) * 4), np.uint8)
    padded[: len(data), : data.shape[1]] = data
    row = toy.pointer(padded) + (lanes.lane_id() * padded.shape[1]).to(U64)
    layout = row_in_each_lane(len(array), columns or array.shape[1], type.bits)
    offsets = range(0, padded.shape[1], 4)
    return lambda: matrices.gather(
        [effects.load(Space.GLOBAL, row + at, 4)[0] for at in offsets], layout, type
    )


def computed(toy, factors, c, type, how, **options):
    """`factors` describe A and B. Every level of vector instructions must give the same."""
    out = np.zeros((toy.width, c.shape[1]), c.dtype)
    row = toy.pointer(out) + (lanes.lane_id() * c[0].nbytes).to(U64)
    terms = [*factors, given(toy, c, type)]

    def step():
        result = matrices.product(*(term() for term in terms), type, how, **options)
        for n, word in enumerate(matrices.spread(result, row_in_each_lane(*c.shape, type.bits), type)):
            effects.store(Space.GLOBAL, row + 4 * n, [word], 4)

    results = set()
    for vectors in range(3):
        toy.run(step, vectors=vectors)
        results.add(out.tobytes())
    assert len(results) == 1
    return out[: len(c)]


def plain(toy, a, b, type):
    return given(toy, a, type), given(toy, b, type)


def exponent(number, least):
    return max(math.frexp(number)[1] - 1, least)


def block_sum(a, b, total, how, result):
    least, fraction = np.finfo(result).minexp, np.finfo(result).nmant
    for start in range(0, len(a), how.block):
        pairs = zip(a[start : start + how.block].tolist(), b[start : start + how.block].tolist(), strict=True)
        terms = [(Fraction(x * y), exponent(x, -14) + exponent(y, -14)) for x, y in pairs]
        terms.append((Fraction(total), exponent(total, least)))
        unit = Fraction(2) ** (max(power for term, power in terms if term) - how.kept_bits)
        exact = sum(math.trunc(term / unit) for term, _ in terms) * unit
        step = Fraction(2) ** (exponent(exact, least) - fraction)
        total = float((math.trunc if how.truncates else round)(exact / step) * step)
    return total


@pytest.mark.parametrize(
    ("type", "result", "how"),
    [
        (F32, "f4", Sum(8, 24, True)),
        (F32, "f4", Sum(16, 25, True)),
        (F32, "f4", Sum(4)),
        (F16, "f2", Sum(8, 24)),
    ],
)
def test_blocks_are_aligned_truncated_and_rounded(either_toy, type, result, how):
    a, b = (RANDOM.normal(size=(2, 10, 16)) * 2.0 ** RANDOM.integers(-18, 4, (2, 10, 16))).astype("f2")
    c = RANDOM.normal(size=(10, 10)).astype(result)
    expected = [[block_sum(a[i], b[j], float(c[i, j]), how, result) for j in range(10)] for i in range(10)]
    assert computed(either_toy, plain(either_toy, a, b, F16), c, type, how).tolist() == expected


def test_infinities_and_nans_spread(toy):
    a = np.array([[np.inf, 1], [np.inf, -np.inf], [3e38, 3e38], [0, 0]], "f4")
    b = np.array([[1, 1], [0, 1]], "f4")
    halves = [(x.view("u4") >> 16).astype("u2") for x in (a, b)]
    found = computed(toy, plain(toy, *halves, BF16), np.zeros((4, 2), "f4"), F32, Sum(8, 24, True))
    np.testing.assert_allclose(found, [[np.inf, np.nan], [np.nan, np.nan], [np.inf, 3e38], [0, 0]], rtol=0.01)


def test_doubles_are_fused_one_after_another(toy):
    a, b, c = RANDOM.normal(size=(3, 4, 4))
    expected = c.copy()
    for i, j, k in np.ndindex(4, 4, 4):
        expected[i, j] = Fraction(expected[i, j]) - Fraction(a[i, k]) * Fraction(b[j, k])
    assert np.array_equal(computed(toy, plain(toy, a, b, F64), c, F64, Sum(), negated=TRUE), expected)


@pytest.mark.parametrize("saturates", [False, True])
def test_integers_wrap_or_saturate_in_batches(toy, saturates):
    a, b = RANDOM.integers(-128, 128, (2, 4, 8)).astype("i1"), RANDOM.integers(0, 256, (2, 3, 8)).astype("u1")
    c = RANDOM.choice([-(2**31), 2**31 - 1, 5], (8, 3)).astype("i4")
    exact = np.einsum("bik,bjk->bij", a.astype(int), b.astype(int)).reshape(8, 3) + c

    factors = given(toy, a.reshape(8, 8), I8), given(toy, b.reshape(6, 8), U8)
    found = computed(toy, factors, c, I32, Sum(saturates=saturates), batches=2)
    assert np.array_equal(found, exact.clip(-(2**31), 2**31 - 1) if saturates else exact.astype("i4"))


@pytest.mark.parametrize(
    ("type", "codes", "values"),
    [
        (E4M3, [0x7E, 0x01, 0xB8, 0x78], [448, 2**-9, -1, 256]),
        (E2M3, [0x1F, 0x01, 0x28, 0, 0x08, 0x3F, 0, 0], [7.5, 0.125, -1, 0, 1, -7.5, 0, 0]),
        (E2M1, [7, 1, 10, 3], [6, 0.5, -1, 1.5]),
        (I4, [7, 8, 15, 0], [7, -8, -1, 0]),
    ],
)
def test_narrow_elements_may_cross_words(toy, type, codes, values):
    packed = sum(code << type.bits * n for n, code in enumerate(codes)).to_bytes(8, "little")
    a, identity = np.frombuffer(packed, "u1")[None], np.eye(len(codes), dtype="f4")
    factors = given(toy, a, type, len(codes)), given(toy, identity, F32)
    assert computed(toy, factors, np.zeros((1, len(codes)), "f4"), F32, Sum()).tolist() == [values]


def test_a_sparse_matrix_is_expanded_and_scaled(toy):
    packed = given(toy, np.array([[1, 2, 3, 4]], "f2"), F16)
    positions = given(toy, np.array([[0b10_01_11_00]], "u1"), U2, 4)
    scales = given(toy, np.array([[128, 125]], "u1"), E8M0)

    def a():
        return matrices.scale(matrices.expand(packed(), positions()), scales())

    found = computed(toy, [a, given(toy, np.eye(8, dtype="f2"), F16)], np.zeros((1, 8), "f4"), F32, Sum(8))
    assert found.tolist() == [[2, 0, 0, 4, 0, 0.75, 1, 0]]
