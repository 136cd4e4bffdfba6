"""Moves, logic, shifts and predicates."""

from collections import defaultdict

from gpuasm.emulator import effects
from gpuasm.emulator.effects import File
from gpuasm.emulator.values import (
    I64,
    U32,
    U64,
    Value,
    constant,
    count_ones,
    idiom,
    join,
    leading_zeros,
    minimum,
    pack,
    reverse_bits,
    select,
    truth_table,
)
from gpuasm.isa.operands import Register
from gpuasm.nvidia.semantics.machine import FILES
from gpuasm.nvidia.semantics.operands import Operation, meaning

BYTES = {"B0": 0, "B1": 8, "B2": 16, "B3": 24}
#: For each mode of `PRMT`, the selector that each value of its low two bits stands for.
_PERMUTATIONS = {
    "F4E": (0x3210, 0x4321, 0x5432, 0x6543),
    "B4E": (0x5670, 0x6701, 0x7012, 0x0123),
    "RC8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ECL": (0x3210, 0x3211, 0x3222, 0x3333),
    "ECR": (0x0000, 0x1110, 0x2210, 0x3210),
    "RC16": (0x1010, 0x3232, 0x1010, 0x3232),
}


@meaning("MOV UMOV MOV64IUR")
def move(op: Operation) -> None:
    op.allow({"SPILL"})  # it only tells why a uniform register is copied
    op.require("mask", constant(0xF))
    op.write(op.read("src0", U64 if op.has("64") or op.mnemonic == "MOV64IUR" else U32))


@meaning("SEL USEL")
def choose(op: Operation) -> None:
    type = U64 if op.has("64") else U32
    op.write(select(op.truth("psrc0"), op.read("src0", type), op.read("src1", type)))


@meaning("LOP3 ULOP3")
def logic(op: Operation) -> None:
    op.allow({"LUT"})
    result = truth_table(op.number("src3"), *map(op.read, op.sources()))
    other = op.truth("psrc0")
    op.write(result)
    op.write((result != 0) & other if op.has("PAND") else (result != 0) | other, "pdst0")


@meaning("PLOP3 UPLOP3")
def predicate_logic(op: Operation) -> None:
    op.allow({"LUT"})
    inputs = [op.truth(slot) for slot in op.sources()]
    op.write(truth_table(op.number("src3"), *inputs), "pdst0")
    op.write(truth_table(op.number("src4"), *inputs), "pdst1")


@meaning("SHF USHF")
def funnel_shift(op: Operation) -> None:
    """Shifts two words as one. The count wraps at the type's width with `.W`, and else stops there."""
    type = op.word("U32 S32 U64 S64")
    low, count, high = map(op.read, op.sources())
    width, is_signed = int(type[1:]), type.startswith("S")
    count = count & width - 1 if op.has("W") else count
    is_left, is_high = op.choice({"L": True, "R": False}), op.has("HI")
    if is_left and not is_high:
        op.write(low << count)
    elif is_high and not is_left:
        op.write((high.signed if is_signed else high) >> count)
    elif is_left:
        op.write((join(low, high) << minimum(count, width)).high)
    else:
        op.write((join(low, high).view(I64 if is_signed else U64) >> minimum(count, width)).low)


@meaning("PRMT UPRMT")
def permute(op: Operation) -> None:
    low, selector, high = map(op.read, op.sources())
    if selectors := op.choice(_PERMUTATIONS, ()):
        table = constant(sum(each << 16 * n for n, each in enumerate(selectors)), U64)
        selector = table.field((selector & 3) * 16, 16).low
    op.write(pick_bytes(low, high, selector))


@idiom
def pick_bytes(low: Value, high: Value, selector: Value) -> Value:
    """Each digit of `selector` names one of eight bytes. Its top bit takes copies of that byte's sign."""
    if selector.known is None or selector.known & 0x8888:
        picked = []
        for digit in (selector.field(4 * n, 4) for n in range(4)):
            byte = select(digit.bit(2), high, low).field((digit & 3) * 8, 8, signed=True)
            picked.append(select(digit.bit(3), byte >> 7, byte))
        return pack(picked, 8)
    # The bytes that move equally far within a word move together.
    masks = defaultdict[tuple[int, int], int](int)
    for n in range(4):
        word, position = divmod(selector.known >> 4 * n & 7, 4)
        masks[word, 8 * (n - position)] |= 0xFF << 8 * n
    result = constant(0)
    for (word, distance), mask in masks.items():
        source = (low, high)[word]
        result |= (source << distance if distance >= 0 else source >> -distance) & mask
    return result


@meaning("BMSK UBMSK")
def bit_mask(op: Operation) -> None:
    start, width = op.read("src0"), op.read("src1")
    if op.has("W"):
        start, width = start & 31, width & 31
    op.write(~(0xFFFFFFFF << width) << start)


@meaning("SGXT USGXT")
def extend(op: Operation) -> None:
    value, width = op.read("src0"), op.read("src1")
    spare = 32 - (width & 31 if op.has("W") else minimum(width, 32))
    op.write((value if op.has("U32") else value.signed) << spare >> spare)


@meaning("FLO UFLO")
def find_leading_one(op: Operation) -> None:
    """Of a signed number, the highest bit that differs from the sign. All ones if there is none."""
    value = op.read("src0")
    if not op.has("U32"):
        value ^= value.signed >> 31
    zeros = leading_zeros(value)
    op.write(select(value == 0, -1, zeros) if op.has("SH") else 31 - zeros)


@meaning("POPC UPOPC")
def population(op: Operation) -> None:
    op.write(count_ones(op.read("src0")))


@meaning("BREV UBREV")
def reverse(op: Operation) -> None:
    op.write(reverse_bits(op.read("src0")))


def _predicates(op: Operation, slot: str) -> File:
    return FILES[op.operand(slot, Register).file]


@meaning("P2R UP2UR")
def predicates_to_register(op: Operation) -> None:
    """Puts the predicates that a mask names into one byte of a word."""
    file, offset, mask = _predicates(op, "src0"), op.choice(BYTES, 0), op.read("src2") & 0xFF
    gathered = constant(0)
    for n in range(file.count):
        gathered |= select(file[n] & mask.bit(n), 1 << n, 0)
    op.write(op.read("src1") & ~(mask << offset) | gathered << offset)


@meaning("R2P UR2UP")
def register_to_predicates(op: Operation) -> None:
    file, offset = _predicates(op, "dst"), op.mark("src0", BYTES, 0)
    word, mask = op.read("src0"), op.read("src1")
    for n in range(file.count):
        if mask.bit(n).known != 0:
            with effects.when(mask.bit(n)):
                file[n] = word.bit(offset + n)
