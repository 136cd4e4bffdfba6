"""Any source gives bytes or an AsmError, and random expressions have the values that Python gives them."""

import operator
import warnings
from contextlib import suppress

import pytest

from gpuasm import ISA, AsmError

WORDS = r"""
    s_nop s_mov_b32 v_add_f32 s_branch MOV BRA FADD s0 v[ v1 R1 PT @!P0 `( [B------:R-:W-:Y:S01] {xor=0x1}
    a b m .L1 1: 1f 1b a: b: . = , , : ( ) [ ] < > " ' \ \a \b \@ \+ \() % & | + - * / << >> == ! ~ ; //
    /* */ (* *) # 0 1 2 7 64 0x 0xffffffffffffffff 1.5 1e 32@lo( @rel32@lo @srel @x max( :req :vararg é
    ... 0x10: .macro .endm .exitm .purgem .altmacro .noaltmacro .rept .irp .irpc .endr .if .ifc .ifdef
    .ifb .ifeqs .else .elseif .endif .set .equiv .byte .quad .float .ascii .uleb128 .zero .fill .org
    .balign .balignw .error .end
"""
TOKENS = [*WORDS.split(), *"\n" * 12, "\r", "\t", "\x7f", "\u00a0"]
TEMPLATES = [
    ".macro m a, b=1\n{}\n.endm", "m {}", ".rept 2\n{}\n.endr", ".irp a, {}\n.byte \\a\n.endr",
    "a = {}", "b = a + {}", ".if {}\n.else\n.endif", ".quad {}", "s_mov_b32 s0, {}",
    "BRA {}", "{}", ".altmacro", "b:",
]  # fmt: skip


@pytest.mark.parametrize("arch", ["gfx900", "sm_90"])
def test_source(fuzz, arch):
    isa, built = ISA(arch), 0
    for rng in fuzz(1000):
        fillers = (rng.choice(["", " "]).join(rng.choices(TOKENS, k=rng.randrange(7))) for _ in range(6))
        source = "\n".join(rng.choice(TEMPLATES).format(filler) for filler in fillers if rng.random() < 0.6)
        try:
            with warnings.catch_warnings(action="ignore"):
                built += isinstance(isa.asm(source, address=rng.choice([0, 1 << 61])), bytes)
        except AsmError as error:
            assert all(
                1 <= each.line <= source.count("\n") + source.count("\r") + 1 for each in error.diagnostics
            ), source
            assert str(error)
    assert built


def wrapped(value):
    return (value + (1 << 63)) % (1 << 64) - (1 << 63)


OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "^": operator.xor,
    "<": lambda a, b: -(a < b),
    "||": lambda a, b: int(bool(a or b)),
    "/": lambda a, b: abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1),
    ">>": lambda a, b: a % (1 << 64) >> b if 0 <= b < 64 else 0,
}
#: Each is known at another time: when it is read, after the source, or after layout.
LEAVES = {"3": 3, "-1": -1, "early": 1 << 62, "late": -5, "start": 0x100, "end": 0x108, "\\argument": 11}


def expression(rng, depth):
    if not depth:
        return rng.choice(list(LEAVES.items()))
    (left, a), (right, b) = (expression(rng, rng.randrange(depth)) for _ in range(2))
    sign = rng.choice(list(OPERATORS))
    return f"({left} {sign} {right})", wrapped(OPERATORS[sign](a, b))


def test_expressions_and_macros(fuzz):
    isa = ISA("gfx900")
    for rng in fuzz(500):
        with suppress(ZeroDivisionError):
            text, value = expression(rng, 5)
            use = rng.choice([".quad {}", "x = {}\n.quad x", ".quad x\nx = {}"]).format(text)
            source = f"early = 1 << 62\n.macro m argument\n{use}\n.endm\nstart: m 11\nend: late = -5"
            assert isa.asm(source, address=0x100) == value.to_bytes(8, "little", signed=True), source
