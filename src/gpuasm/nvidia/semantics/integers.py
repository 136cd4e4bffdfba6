"""Integer arithmetic and comparisons."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce

from gpuasm.emulator.values import (
    FALSE,
    I32,
    I64,
    TRUE,
    U32,
    U64,
    Value,
    clamp_to_bits,
    constant,
    join,
    maximum,
    minimum,
    pack,
    select,
)
from gpuasm.nvidia.semantics.operands import Operation, meaning

Binary = Callable[[Value, Value], Value]

COMBINATIONS: dict[str, Binary] = {"AND": operator.and_, "OR": operator.or_, "XOR": operator.xor}
_COMPARISONS: dict[str, Binary] = {
    "F": lambda a, b: FALSE,
    "LT": operator.lt,
    "EQ": operator.eq,
    "LE": operator.le,
    "GT": operator.gt,
    "NE": operator.ne,
    "GE": operator.ge,
    "T": lambda a, b: TRUE,
}
_TYPES = {"U32": U32, "S32": I32, "U64": U64, "S64": I64}
#: The width and the sign of the numbers that a word holds.
_PACKINGS = {
    "32": (32, False),
    "U32": (32, False),
    "S32": (32, True),
    "16x2": (16, False),
    "U16x2": (16, False),
    "S16x2": (16, True),
    "U8x4": (8, False),
    "S8x4": (8, True),
}


def _add(op: Operation, terms: dict[str, Value], carries: Sequence[Value]) -> Value:
    """The sum of some slots' values, and of carries in. It writes the carries out.

    A negated term is its complement plus one, so that subtracting without a borrow carries.
    """
    type = next(iter(terms.values())).type
    if not (op.wants("pdst0") or op.wants("pdst1")):
        addends = [op.signed(slot, term) if slot in op.slots else term for slot, term in terms.items()]
        return reduce(operator.add, [*addends, *(carry.to(type) for carry in carries)])
    addends = [carry.to(type) for carry in carries]
    for slot, term in terms.items():
        if slot in op.slots and op.marked(slot, "neg"):
            addends += [~term, constant(1, type)]
        else:
            addends.append(op.signed(slot, term) if slot in op.slots else term)
    if type.bits == 32:
        wide = reduce(operator.add, [addend.bits.to(U64) for addend in addends])
        total, overflows = wide.low, wide.high
    else:
        total, overflows = addends[0].bits, constant(0)
        for addend in addends[1:]:
            total += addend
            overflows += (total < addend).to(U32)
    op.write(overflows != 0, "pdst0")
    op.write(overflows > 1, "pdst1")
    return total


@meaning("IADD IADD3 UIADD3")
def add(op: Operation) -> None:
    type = U64 if op.has("64") else U32
    op.write(_add(op, {slot: op.plain(slot, type) for slot in op.sources()}, op.carries(op.has("X"))))


@meaning("IMAD UIMAD IMUL")
def multiply_add(op: Operation) -> None:
    op.allow({"MOV", "SHL", "IADD"})  # these only tell what the operands amount to
    type = U32 if op.has("U32") else I32
    a, b = op.read("src0", type), op.read("src1", type)
    part = op.word("WIDE HI", "LO")
    product = (a * b).bits if part == "LO" else a.to(U64) * b.to(U64)
    terms = {"product": product}
    if op.mnemonic == "IMUL":
        op.require("src2", constant(0))
    else:
        terms["src2"] = op.plain("src2", product.type)
    total = _add(op, terms, op.carries(op.has("X")))
    op.write(total.high if part == "HI" else total)


@meaning("LEA ULEA")
def shift_add(op: Operation) -> None:
    low, count = op.plain("src0"), op.number("src3")
    if op.has("HI"):
        high = low.signed >> 31 if op.has("SX32") else op.plain("src2")
        shifted = (join(low, high) << count).high
    else:
        shifted = low << count
    op.write(_add(op, {"src0": shifted, "src1": op.plain("src1")}, op.carries(op.has("X"))))


@meaning("IABS UIABS")
def absolute(op: Operation) -> None:
    op.write(abs(op.read("src0", I32)))


@meaning("ISETP UISETP")
def compare(op: Operation) -> None:
    """`.EX` compares the high words of two numbers, and is given the result for the low ones."""
    type = op.choice(_TYPES, I32)
    a, b = op.read("src0", type), op.read("src1", type)
    holds = op.choice(_COMPARISONS)(a, b)
    if op.has("EX"):
        holds = select(a == b, op.truth("psrc1"), holds)
    elif "psrc1" in op.slots:
        op.truth("psrc1")
    set_predicates(op, holds, ~holds)


def set_predicates(op: Operation, first: Value, second: Value) -> None:
    """Writes two results of a comparison, each combined with the predicate source."""
    combine, other = op.choice(COMBINATIONS), op.truth("psrc0")
    op.write(combine(first, other), "pdst0")
    op.write(combine(second, other), "pdst1")


def extreme(is_least: Value, values: Sequence[Value]) -> Value:
    return select(is_least, reduce(minimum, values), reduce(maximum, values))


@meaning("IMNMX UIMNMX")
def least_or_most(op: Operation) -> None:
    type = op.choice(_TYPES, I32)
    op.require("psrc1", FALSE)
    op.write(extreme(op.truth("psrc0"), [op.read("src0", type), op.read("src1", type)]))


def _parts(op: Operation, slot: str, width: int, signed: bool) -> list[Value]:
    word = op.plain(slot)
    return [op.signed(slot, word.field(start, width, signed)) for start in range(0, 32, width)]


def _all_parts(op: Operation, width: int, signed: bool) -> list[tuple[Value, ...]]:
    """For each position in a word, the number there of each source."""
    columns = []
    for slot in op.sources():
        is_negated = op.marked(slot, "neg")
        columns.append([-part if is_negated else part for part in _parts(op, slot, width, signed)])
    return list(zip(*columns, strict=True))


@meaning("VIADD UVIADD")
def add_packed(op: Operation) -> None:
    width, signed = op.choice(_PACKINGS, (32, False))
    if not op.has("ISAT"):
        op.write(pack([a + b for a, b in _all_parts(op, width, signed)], width))
        return
    signs = [-1 if op.marked(slot, "neg") else 1 for slot in op.sources()]
    sums = [a.to(I64) * signs[0] + b.to(I64) * signs[1] for a, b in _all_parts(op, width, signed)]
    op.write(pack([clamp_to_bits(total, width, signed).low for total in sums], width))


@meaning("VIMNMX UVIMNMX VIMNMX3 VIADDMNMX")
def least_or_most_packed(op: Operation) -> None:
    width, signed = op.choice(_PACKINGS, (32, True))
    is_least, is_rectified = op.truth("psrc0"), op.has("RELU")
    results = []
    for parts in _all_parts(op, width, signed):
        if op.mnemonic == "VIADDMNMX":
            parts = ((parts[0] + parts[1]).field(0, width, signed), parts[2])
        result = extreme(is_least, parts)
        results.append(maximum(result, 0) if is_rectified else result)
    op.write(pack(results, width))


@meaning("VABSDIFF")
def distance(op: Operation) -> None:
    type = U32 if op.has("U32") else I32
    a, b = op.read("src0", type), op.read("src1", type)
    op.write(maximum(a, b) - minimum(a, b) + op.read("src2"))


@meaning("VABSDIFF4")
def distance_of_bytes(op: Operation) -> None:
    signed = not op.has("U8")
    pairs = zip(_parts(op, "src0", 8, signed), _parts(op, "src1", 8, signed), strict=True)
    distances, addend = [abs(a - b) for a, b in pairs], op.read("src2")
    op.write(reduce(operator.add, distances, addend) if op.has("ACC") else pack(distances, 8))


@meaning("IDP")
def dot_product(op: Operation) -> None:
    """Multiplies four bytes by four bytes, or two halves by the low or the high two bytes."""
    signs = {"U8": False, "S8": True, "U16": False, "S16": True}
    width = op.choice({"4A": 8, "2A": 16})
    first = op.choice({"LO": 0, "HI": 2}, 0)
    left = _parts(op, "src0", width, op.choice(signs))
    right = _parts(op, "src1", 8, op.choice(signs))[first:]
    total = op.read("src2")
    for a, b in zip(left, right, strict=False):
        total = a * b + total
    op.write(total)
