"""Runs what ptxas makes of single PTX instructions, and compares with what the PTX manual says they give.

In a case, `a`, `b` and `c` are words, `A`, `B` and `C` double words, and `h` is the high half of `a`. The
result is `d`, `D` or the half `e`. A reference takes the inputs by those names, and raises `OverflowError`
where it has no opinion.
"""

import inspect
import math
import os
import random
import re
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pytest

THREADS = 128
ARCHES = os.environ.get("GPUASM_TEST_ARCHES", "sm_86 sm_120a").split()


class Float(NamedTuple):
    exponent: int
    fraction: int

    @property
    def sign(self):
        return 1 << self.exponent + self.fraction

    @property
    def infinity(self):
        return self.sign - (1 << self.fraction)

    def value(self, code):
        """Raises `OverflowError` unless it is finite."""
        if code & self.sign - 1 >= self.infinity:
            raise OverflowError
        exponent, fraction = divmod(code & self.sign - 1, 1 << self.fraction)
        size = (fraction + (1 << self.fraction) * (exponent > 0)) * self.unit(max(exponent, 1))
        return -size if code & self.sign else size

    def unit(self, exponent):
        return Fraction(2) ** (exponent + 1 - (1 << self.exponent - 1) - self.fraction)

    def code(self, number, mode="rn"):
        """Raises `OverflowError` for an exact zero, whose sign the number does not tell."""
        if not number:
            raise OverflowError
        number = Fraction(number)
        exponent = max(
            1, number.numerator.bit_length() - number.denominator.bit_length() + (1 << self.exponent - 1) - 2
        )
        while abs(number) >= self.unit(exponent) * (2 << self.fraction):
            exponent += 1
        code = (exponent - 1 << self.fraction) + abs(ROUND[mode](number / self.unit(exponent)))
        reaches_infinity = mode in ("rn", "rm" if number < 0 else "rp")
        return min(code, self.infinity - (not reaches_infinity)) | self.sign * (number < 0)


F16, BF16, F32, F64, E5M2 = Float(5, 10), Float(8, 7), Float(8, 23), Float(11, 52), Float(5, 2)
ROUND = {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}
f, g = F32.value, F64.value


def s(word, bits=32):
    word &= (1 << bits) - 1
    return word - (word >> bits - 1 << bits)


def fit(number, bits, signed=True):
    least = -(1 << bits - 1) if signed else 0
    return max(least, min(number, least + (1 << bits) - 1))


def parts(word, bits, signed=False):
    return [s(word >> n, bits) if signed else word >> n & (1 << bits) - 1 for n in range(0, 32, bits)]


def packed(numbers, bits):
    return sum((number & (1 << bits) - 1) << bits * n for n, number in enumerate(numbers))


def halves(format, function, *words):
    columns = zip(*(map(format.value, parts(word, 16)) for word in words), strict=True)
    return packed([format.code(function(*column)) for column in columns], 16)


def permuted(a, b, selector):
    digits = parts(selector, 4)[:4]
    picked = [(parts(a, 8, True) + parts(b, 8, True))[digit & 7] >> 7 * (digit >> 3) for digit in digits]
    return packed(picked, 8)


def flushed(word):
    return word if word & F32.infinity else word & F32.sign


#: The first target that has it, the PTX, and the reference.
CASES = [
    (75, "mad.hi.s32 d, a, b, c", lambda a, b, c: (s(a) * s(b) >> 32) + c),
    (75, "mad.wide.s32 D, a, -7, C", lambda a, C: s(a) * -7 + C),
    (75, "mul.hi.u64 D, A, B", lambda A, B: A * B >> 64),
    (75, "mul.hi.s64 D, A, B", lambda A, B: s(A, 64) * s(B, 64) >> 64),
    (75, "sub.s64 D, A, B; sub.s64 D, D, C; add.s64 D, D, -5", lambda A, B, C: A - B - C - 5),
    (75, "add.s64 D, A, 0x80000000", lambda A: A + 2**31),
    (75, "shl.b64 D, A, 3; sub.s64 D, B, D", lambda A, B: B - 8 * A),
    (75, "sub.cc.u64 D, A, B; subc.u64 D, C, 0", lambda A, B, C: C - (A < B)),
    (75, "add.sat.s32 d, a, b", lambda a, b: fit(s(a) + s(b), 32)),
    (75, "sub.sat.s32 d, a, b", lambda a, b: fit(s(a) - s(b), 32)),
    (75, "sad.s32 d, a, b, c", lambda a, b, c: abs(s(a) - s(b)) + c),
    (75, "min.s64 D, A, B", lambda A, B: min(s(A, 64), s(B, 64))),
    (75, "setp.lt.u64 p, A, 0xfffffff0; selp.b64 D, -3, B, p", lambda A, B: -3 if A < 0xFFFFFFF0 else B),
    (75, "div.s32 d, a, b", lambda a, b: math.trunc(Fraction(s(a), s(b)))),
    (75, "rem.u64 D, A, B", lambda A, B: A % B),
    (75, "dp4a.s32.u32 d, a, b, c", lambda a, b, c: c + int(np.dot(parts(a, 8, True), parts(b, 8)))),
    (
        75,
        "dp2a.hi.s32.s32 d, a, b, c",
        lambda a, b, c: c + int(np.dot(parts(a, 16, True), parts(b, 8, True)[2:])),
    ),
    (
        75,
        "vabsdiff4.u32.u32.u32.add d, a, b, c",
        lambda a, b, c: c + int(abs(np.subtract(parts(a, 8), parts(b, 8))).sum()),
    ),
    (
        90,
        "max.relu.s16x2 d, a, b",
        lambda a, b: packed(map(max, parts(a, 16, True), parts(b, 16, True), [0, 0]), 16),
    ),
    (90, "add.s16x2 d, a, b", lambda a, b: packed([a + b, (a >> 16) + (b >> 16)], 16)),
    (75, "sub.s32 d, a, b; min.s32 d, d, c", lambda a, b, c: min(s(a - b), s(c))),
    (75, "shl.b64 D, A, b", lambda A, b: A << min(b, 64)),
    (75, "shr.s64 D, A, b", lambda A, b: s(A, 64) >> b),
    (75, "shr.s32 d, a, b", lambda a, b: s(a) >> b),
    (75, "shf.l.clamp.b32 d, a, b, c", lambda a, b, c: (b << 32 | a) << min(c, 32) >> 32),
    (75, "shf.r.wrap.b32 d, a, b, c", lambda a, b, c: (b << 32 | a) >> c % 32),
    (75, "bmsk.clamp.b32 d, a, b", lambda a, b: (1 << min(b, 32)) - 1 << min(a, 32)),
    (75, "szext.clamp.s32 d, a, b", lambda a, b: b and s(a, min(b, 32))),
    (75, "szext.wrap.u32 d, a, b", lambda a, b: a % (1 << b % 32)),
    (75, "bfind.s32 d, a", lambda a: max(s(a), ~s(a)).bit_length() - 1),
    (75, "bfind.shiftamt.u32 d, a", lambda a: 32 - a.bit_length() if a else -1),
    (75, "brev.b32 d, a", lambda a: int(f"{a:032b}"[::-1], 2)),
    (75, "prmt.b32 d, a, b, c", lambda a, b, c: permuted(a, b, c)),
    (75, "prmt.b32 d, a, b, 0x2c47", lambda a, b: permuted(a, b, 0x2C47)),
    (75, "prmt.b32.f4e d, a, b, c", lambda a, b, c: (b << 32 | a) >> 8 * (c & 3)),
    (
        75,
        "prmt.b32.b4e d, a, b, c",
        lambda a, b, c: permuted(a, b, packed([(c % 4 - n) % 8 for n in range(4)], 4)),
    ),
    (
        75,
        "prmt.b32.ecl d, a, b, c",
        lambda a, b, c: permuted(a, b, packed([max(n, c % 4) for n in range(4)], 4)),
    ),
    (
        75,
        "prmt.b32.ecr d, a, b, c",
        lambda a, b, c: permuted(a, b, packed([min(n, c % 4) for n in range(4)], 4)),
    ),
    (75, "cvt.sat.s8.s32 d, a", lambda a: fit(s(a), 8)),
    (
        75,
        "cvt.pack.sat.s8.s32.b32 d, a, b, c",
        lambda a, b, c: packed([fit(s(b), 8), fit(s(a), 8)], 8) | c << 16,
    ),
    (75, "cvt.pack.sat.u16.s32 d, a, b", lambda a, b: packed([fit(s(x), 16, False) for x in (b, a)], 16)),
    (
        75,
        "fma.rn.ftz.f32 d, a, b, c",
        lambda a, b, c: flushed(F32.code(f(flushed(a)) * f(flushed(b)) + f(flushed(c)))),
    ),
    (75, "add.sat.f32 d, a, b", lambda a, b: F32.code(min(f(a) + f(b), 1)) if f(a) + f(b) > 0 else 0),
    (75, "mul.rn.f32 d, a, 0.5; mul.rn.f32 d, d, b", lambda a, b: F32.code(f(F32.code(f(a) / 2)) * f(b))),
    (75, "max.f64 D, A, B", lambda A, B: F64.code(max(g(A), g(B)))),
    (75, "min.f32 d, a, 0f7fc00000", lambda a: F32.code(f(a))),
    (80, "min.NaN.f32 d, a, 0f7fc00000", lambda: 0x7FFFFFFF),
    (
        86,
        "max.xorsign.abs.f32 d, a, b",
        lambda a, b: F32.code(max(abs(f(a)), abs(f(b)))) | (a ^ b) & F32.sign,
    ),
    (75, "set.ltu.f32.f32 d, a, b", lambda a, b: 0x3F800000 * (f(a) < f(b))),
    (75, "cvt.rzi.s32.f32 d, 0f7fc00000", lambda: 0),
    (75, "cvt.rni.sat.s8.f32 d, a", lambda a: fit(round(f(a)), 8)),
    (75, "cvt.rni.s32.f16 d, h", lambda a: round(F16.value(a >> 16))),
    (75, "cvt.rn.f32.s16 d, h", lambda a: F32.code(s(a >> 16, 16))),
    (75, "cvt.f32.f16 d, h", lambda a: F32.code(F16.value(a >> 16))),
    (
        75,
        "add.f16 e, h, h; cvt.f32.f16 d, e",
        lambda a: F32.code(F16.value(F16.code(2 * F16.value(a >> 16)))),
    ),
    (75, "fma.rn.f16x2 d, a, b, c", lambda a, b, c: halves(F16, lambda x, y, z: x * y + z, a, b, c)),
    (75, "sub.f16x2 d, a, b", lambda a, b: halves(F16, lambda x, y: x - y, a, b)),
    (80, "fma.rn.bf16x2 d, a, b, c", lambda a, b, c: halves(BF16, lambda x, y, z: x * y + z, a, b, c)),
    (
        80,
        "mov.b32 d, 0x3fc04020; fma.rn.bf16x2 d, a, d, c",
        lambda a, c: halves(BF16, lambda x, y, z: x * y + z, a, 0x3FC04020, c),
    ),
    (
        80,
        "fma.rn.relu.f16x2 d, a, b, c",
        lambda a, b, c: halves(F16, lambda x, y, z: max(x * y + z, Fraction(1, 2**99)), a, b, c),
    ),
    (80, "max.bf16x2 d, a, b", lambda a, b: halves(BF16, max, a, b)),
    (
        75,
        "set.lt.f16x2.f16x2 d, a, b",
        lambda a, b: halves(F16, lambda x, y: x < y or Fraction(1, 2**99), a, b),
    ),
    (
        75,
        "setp.gt.f16x2 p|q, a, b; selp.b32 d, 1, 0, q",
        lambda a, b: F16.value(a >> 16) > F16.value(b >> 16),
    ),
    (80, "cvt.rn.bf16x2.f32 d, a, b", lambda a, b: packed([BF16.code(f(b)), BF16.code(f(a))], 16)),
    (
        80,
        "cvt.rz.relu.f16x2.f32 d, a, b",
        lambda a, b: packed([F16.code(f(x), "rz") * (f(x) > 0) for x in (b, a)], 16),
    ),
    (90, "cvt.rn.tf32.f32 d, a", lambda a: Float(8, 10).code(f(a)) << 13),
    (
        89,
        "cvt.rn.satfinite.e5m2x2.f32 e, a, b",
        lambda a, b: packed([E5M2.code(max(-57344, min(f(x), 57344))) for x in (b, a)], 8),
    ),
    (
        89,
        "cvt.rn.f16x2.e5m2x2 d, h",
        lambda a: packed([F16.code(E5M2.value(x)) for x in parts(a, 8)[2:]], 16),
    ),
    (100, "add.rn.f32.f16 d, h, b", lambda a, b: F32.code(F16.value(a >> 16) + f(b))),
    (
        100,
        "fma.rm.f32x2 D, A, B, C",
        lambda A, B, C: packed([F32.code(f(A >> n) * f(B >> n) + f(C >> n), "rm") for n in (0, 32)], 32),
    ),
]
for mode in ROUND:
    CASES += [
        (75, f"add.{mode}.f32 d, a, b", lambda a, b, m=mode: F32.code(f(a) + f(b), m)),
        (75, f"fma.{mode}.f64 D, A, B, C", lambda A, B, C, m=mode: F64.code(g(A) * g(B) + g(C), m)),
        (75, f"div.{mode}.f32 d, a, b", lambda a, b, m=mode: F32.code(f(a) / f(b), m)),
        (75, f"rcp.{mode}.f64 D, A", lambda A, m=mode: F64.code(1 / g(A), m)),
        (75, f"cvt.{mode}.f16.f32 e, a", lambda a, m=mode: F16.code(f(a), m)),
        (75, f"cvt.{mode}.f32.f64 d, A", lambda A, m=mode: F32.code(g(A), m)),
        (75, f"cvt.{mode}.f32.u64 d, A", lambda A, m=mode: F32.code(A, m)),
        (75, f"cvt.{mode}i.s64.f64 D, A", lambda A, m=mode: fit(ROUND[m](g(A)), 64)),
        (75, f"cvt.{mode}i.f32.f32 d, a", lambda a, m=mode: F32.code(ROUND[m](f(a)))),
    ]
APPROXIMATE = {
    "sin": math.sin,
    "cos": math.cos,
    "ex2": math.exp2,
    "lg2": math.log2,
    "tanh": math.tanh,
    "rsqrt": lambda x: x**-0.5,
}


def kernel(arch, bodies):
    lines = [
        f".version 8.8\n.target {arch}\n.address_size 64",
        ".visible .entry cases(.param .u64 given, .param .u64 out) {",
        ".reg .b16 e, h; .reg .b32 a, b, c, d, t; .reg .b64 A, B, C, D, I, O; .reg .pred p, q;",
        "mov.u32 t, %tid.x; ld.param.u64 I, [given]; ld.param.u64 O, [out];",
        "mad.wide.u32 I, t, 48, I; mad.wide.u32 O, t, 8, O;",
        "ld.u32 a, [I]; ld.u32 b, [I+8]; ld.u32 c, [I+16];",
        "ld.u64 A, [I+24]; ld.u64 B, [I+32]; ld.u64 C, [I+40];",
        "mov.b32 {e, h}, a;",
    ]
    for number, body in enumerate(bodies):
        name, bits = result_of(body)
        lines.append(f"{body}; st.global.b{bits} [O+{8 * THREADS * number}], {name};")
    return "\n".join([*lines, "}"])


def result_of(body):
    name = re.findall(r" ([deD]),", body.rpartition(";")[2])[0]
    return name, {"e": 16, "d": 32, "D": 64}[name]


def inputs():
    rng = random.Random(0)

    def word():
        ordinary = rng.getrandbits(1) << 31 | 0x3C00_0000 + rng.getrandbits(27)
        edges = [0, 1, 31, 32, 33, 64, 2**31 - 1, 2**31, 2**32 - 1, 0x0040_0001, 0x7F7F_FFFF, 0x4020_0000]
        return rng.choice([ordinary, ordinary, rng.getrandbits(32), rng.choice(edges), rng.getrandbits(5)])

    return [[word(), word(), word(), *(word() << 32 | word() for _ in range(3))] for _ in range(THREADS)]


@pytest.mark.parametrize("arch", ARCHES)
def test_each_instruction_gives_what_the_manual_says(nvcc, arch):
    cases = [case[1:] for case in CASES if case[0] <= int(arch[3:].rstrip("af"))]
    given, out = inputs(), np.zeros((len(cases), THREADS), np.uint64)
    module = nvcc(kernel(arch, [body for body, _ in cases]), arch, "-maxrregcount=128", suffix="ptx")
    module.run("cases", 1, THREADS, [np.array(given, np.uint64), out])
    wrong = {}
    for (body, reference), results in zip(cases, out.tolist(), strict=True):
        names, compared = inspect.signature(reference).parameters, 0
        for row, result in zip(given, results, strict=True):
            values = {name: value for name, value in zip("abcABC", row, strict=True) if name in names}
            try:
                expected = reference(**values) % 2 ** result_of(body)[1]
            except (OverflowError, ZeroDivisionError):
                continue
            compared += 1
            if result != expected:
                wrong[body] = [*map(hex, values.values()), f"gave {result:#x}, not {expected:#x}"]
        assert compared > THREADS // 8, body
    assert wrong == {}


def test_approximations_are_close_and_are_reported(nvcc):
    x = np.linspace(0.01, 3, THREADS, dtype=np.float32)
    given, out = np.zeros((THREADS, 12), np.float32), np.zeros((len(APPROXIMATE), THREADS, 2), np.float32)
    given[:, 0] = x
    module = nvcc(kernel("sm_86", [f"{name}.approx.f32 d, a" for name in APPROXIMATE]), "sm_86", suffix="ptx")
    assert module.run("cases", 1, THREADS, [given, out]).approximate == ["MUFU"]
    for function, results in zip(APPROXIMATE.values(), out[:, :, 0], strict=True):
        assert np.allclose(results, [function(each) for each in x.tolist()], rtol=2**-22, atol=2**-21)
