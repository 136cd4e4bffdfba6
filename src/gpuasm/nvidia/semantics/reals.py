"""Arithmetic on singles and doubles."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from gpuasm.emulator import effects, floats
from gpuasm.emulator.floats import Rounding, is_nan
from gpuasm.emulator.values import (
    BF16,
    F16,
    F32,
    F64,
    FALSE,
    TRUE,
    Type,
    Value,
    constant,
    join,
    like,
    select,
    widened,
)
from gpuasm.isa.operands import Immediate
from gpuasm.nvidia.semantics.integers import COMBINATIONS, Binary, extreme, set_predicates
from gpuasm.nvidia.semantics.operands import Operation, meaning

ROUNDINGS = {"RN": Rounding.NEAREST, "RZ": Rounding.ZERO, "RM": Rounding.DOWN, "RP": Rounding.UP}
#: Those that end in U also hold if a NaN is compared.
COMPARISONS: dict[str, Binary] = {
    "F": lambda a, b: FALSE,
    "LT": lambda a, b: a < b,
    "EQ": lambda a, b: a == b,
    "LE": lambda a, b: a <= b,
    "GT": lambda a, b: a > b,
    "NE": lambda a, b: (a < b) | (a > b),
    "GE": lambda a, b: a >= b,
    "NUM": lambda a, b: (a == a) & (b == b),
    "NAN": lambda a, b: is_nan(a) | is_nan(b),
    "LTU": lambda a, b: ~(a >= b),
    "EQU": lambda a, b: ~((a < b) | (a > b)),
    "LEU": lambda a, b: ~(a > b),
    "GTU": lambda a, b: ~(a <= b),
    "NEU": lambda a, b: a != b,
    "GEU": lambda a, b: ~(a < b),
    "T": lambda a, b: TRUE,
}
_FACTORS = {"D8": 1 / 8, "D4": 1 / 4, "D2": 1 / 2, "M2": 2.0, "M4": 4.0, "M8": 8.0}
_FUNCTIONS: dict[str, Callable[[Value], Value]] = {
    "RCP": lambda x: 1 / x,
    "SQRT": floats.sqrt,
    "RSQ": lambda x: 1 / floats.sqrt(x),
    "EX2": lambda x: floats.function("exp2", x),
    "LG2": lambda x: floats.function("log2", x),
    "TANH": lambda x: floats.function("tanh", x),
    # Angles are in turns.
    "SIN": lambda x: floats.function("sin", (x - floats.whole(x, Rounding.ZERO)) * math.tau),
    "COS": lambda x: floats.function("cos", (x - floats.whole(x, Rounding.ZERO)) * math.tau),
}


class Mode(NamedTuple):
    """The modifiers that arithmetic has in common."""

    rounding: Rounding
    flushes: bool
    #: `.FMZ`: zero times anything is zero.
    zero_wins: bool
    saturates: bool

    @classmethod
    def of(cls, op: Operation) -> "Mode":
        denormals = op.word("FTZ FMZ", "")
        return cls(op.choice(ROUNDINGS, Rounding.NEAREST), bool(denormals), denormals == "FMZ", op.has("SAT"))

    def taken(self, value: Value) -> Value:
        return floats.flush(value) if self.flushes else value

    def given(self, value: Value) -> Value:
        return self.taken(floats.saturate(value) if self.saturates else value)

    def factors(self, a: Value, b: Value) -> tuple[Value, Value]:
        a, b = self.taken(a), self.taken(b)
        if not self.zero_wins:
            return a, b
        is_zero = (a == 0) | (b == 0)
        return select(is_zero, 0, a), select(is_zero, 0, b)

    def compute(self, mnemonic: str, terms: Sequence[Value]) -> Value:
        """The sum, the product or the multiply-add that a mnemonic names."""
        if "ADD" in mnemonic:
            return self.given(floats.add(self.taken(terms[0]), self.taken(terms[1]), self.rounding))
        a, b = self.factors(terms[0], terms[1])
        if "MUL" in mnemonic:
            return self.given(floats.multiply(a, b, self.rounding))
        return self.given(floats.fma(a, b, self.taken(terms[2]), self.rounding))


def _precision(op: Operation) -> Type:
    return F64 if op.mnemonic.startswith("D") else F32


@meaning("FADD FFMA UFADD UFFMA DADD DMUL DFMA")
def arithmetic(op: Operation) -> None:
    op.write(Mode.of(op).compute(op.mnemonic, [op.read(slot, _precision(op)) for slot in op.sources()]))


@meaning("FMUL UFMUL")
def multiply(op: Operation) -> None:
    factor = op.choice(_FACTORS, 1.0)
    if factor == 1:
        arithmetic(op)
        return
    mode = Mode.of(op)
    a, b = mode.factors(op.read("src0", F32), op.read("src1", F32))
    exact = floats.convert(a, F64) * floats.convert(b, F64) * factor
    op.write(mode.given(floats.convert(exact, F32, mode.rounding)))


def _pair(op: Operation, slot: str) -> tuple[Value, Value]:
    """Two singles, or one twice. `.NP` gives the high one the opposite sign."""
    if op.marked(slot, "F32x2"):
        low, high = (word.view(F32) for word in op.words(slot, 2))
        if op.mark(slot, {"HI_LO": False, "LO_HI": True}, False):
            low, high = high, low
    else:
        op.marked(slot, "F32")
        low = high = op.plain(slot, F32)
    if op.marked(slot, "abs"):
        low, high = abs(low), abs(high)
    if op.marked(slot, "neg"):
        low, high = -low, -high
    return low, -high if op.marked(slot, "NP") else high


@meaning("FADD2 FMUL2 FFMA2")
def arithmetic_on_pairs(op: Operation) -> None:
    mode, pairs = Mode.of(op), [_pair(op, slot) for slot in op.sources()]
    op.write_words([mode.compute(op.mnemonic, terms) for terms in zip(*pairs, strict=True)])


def one_half(op: Operation, slot: str, type: Type) -> Value:
    """A source of 16 bits: the low half, or with `.H1` the high one."""
    index = op.mark(slot, {"H0": 0, "H1": 1}, 0)
    return op.signed(slot, op.plain(slot).part(index, type))


@meaning("FHADD FHFMA UFHADD UFHFMA")
def mixed_arithmetic(op: Operation) -> None:
    """The addend and the result are singles, and the other sources halves."""
    type = op.choice({"F16": F16, "BF16": BF16}, F16)
    *narrow, addend = op.sources()
    terms = [*(widened(one_half(op, slot, type)) for slot in narrow), op.read(addend, F32)]
    op.write(Mode.of(op).compute(op.mnemonic, terms))


def _compared(op: Operation) -> list[Value]:
    values = [op.read(slot, _precision(op)) for slot in op.sources()]
    return [floats.flush(value) for value in values] if op.has("FTZ") else values


@meaning("FSETP UFSETP DSETP")
def compare(op: Operation) -> None:
    """`DSETP.MIN` and `.MAX` tell whether to take the first source, and whether both are NaNs."""
    a, b = _compared(op)
    if which := op.word("MIN MAX", ""):
        chosen = extreme(TRUE if which == "MIN" else FALSE, [a, b])
        set_predicates(op, chosen.bits == a.bits, is_nan(chosen))
    else:
        holds = op.choice(COMPARISONS)(a, b)
        set_predicates(op, holds, ~holds)


@meaning("FSET UFSET")
def compare_to_number(op: Operation) -> None:
    holds = op.choice(COMBINATIONS)(op.choice(COMPARISONS)(*_compared(op)), op.truth("psrc0"))
    op.write(select(holds, like(1.0, F32).bits if op.has("BF") else -1, 0))


@meaning("FSEL UFSEL")
def choose(op: Operation) -> None:
    op.write(select(op.truth("psrc0"), *_compared(op)))


def bound(is_least: Value, values: Sequence[Value], keeps_nan: bool, signs: Sequence[Value]) -> Value:
    """The least or the most of some floats. Unless it is a NaN, its sign is the product of any `signs`."""
    type, wide = values[0].type, [widened(value) for value in values]
    result = extreme(is_least, wide)
    if keeps_nan:
        for value in wide:
            result = select(is_nan(value), value + value, result)
    result = floats.convert(result, type)
    if not signs:
        return result
    sign = (signs[0].bits ^ signs[1].bits) & type.sign
    return select(is_nan(result), result, (abs(result).bits | sign).view(type))


@meaning("FMNMX UFMNMX FMNMX3")
def least_or_most(op: Operation) -> None:
    signs = [op.plain(slot, F32) for slot in op.sources()] if op.has("XORSIGN") else []
    op.write(bound(op.truth("psrc0"), _compared(op), op.has("NAN"), signs))


@meaning("FCHK")
def check_division(op: Operation) -> None:
    """Whether a quotient needs the slow path, because a step towards it might leave the normal range."""
    a, b = (floats.exponent(op.read(slot, F32)) - 127 for slot in op.sources())
    op.write((a <= -103) | (a >= 128) | (b <= -126) | (b >= 125) | (a - b <= -125) | (a - b >= 127), "pdst0")


@meaning("MUFU")
def special_function(op: Operation) -> None:
    effects.approximate()
    name = op.word(" ".join([*_FUNCTIONS, "RCP64H", "RSQ64H"]))
    type = op.choice({"F16": F16, "BF16": BF16}, F32)
    if name.endswith("64H"):
        # These take and give the high word of a double.
        is_number = isinstance(op.slots["src0"], Immediate)
        given = op.plain("src0", F64) if is_number else join(constant(0), op.plain("src0")).view(F64)
        result = _FUNCTIONS[name.removesuffix("64H")](floats.flush(op.signed("src0", given)))
        op.write(floats.flush(result).high)
        return
    given = op.read("src0", F32) if type is F32 else one_half(op, "src0", type)
    flushes = type is not F16 and name != "TANH"
    mode = Mode(Rounding.NEAREST, flushes, zero_wins=False, saturates=False)
    op.write(mode.given(floats.convert(_FUNCTIONS[name](floats.convert(mode.taken(given), F64)), type)))
