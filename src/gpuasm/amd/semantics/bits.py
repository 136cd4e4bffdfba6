"""Moves, logic, shifts and bit fields. Where a scalar operation has a twin in each lane, both are here."""

from collections.abc import Callable

from gpuasm.amd.semantics.formats import B16, B32
from gpuasm.amd.semantics.machine import M0, SCC, VCC
from gpuasm.amd.semantics.operands import insert, split
from gpuasm.amd.semantics.operation import Operation
from gpuasm.amd.semantics.registry import meaning, meanings
from gpuasm.emulator import lanes
from gpuasm.emulator.values import (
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

_WIDTHS = "b16 b32 b64"

#: By what follows `s_` or `v_`. From gfx11, `andn2` is spelled `and_not1`.
LOGIC: dict[str, Callable[..., Value]] = {
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
    "andn1 and_not0": lambda a, b: ~a & b,
    "andn2 and_not1": lambda a, b: a & ~b,
    "orn1 or_not0": lambda a, b: ~a | b,
    "orn2 or_not1": lambda a, b: a | ~b,
    "not": lambda a: ~a,
    "or3": lambda a, b, c: a | b | c,
    "xor3": lambda a, b, c: a ^ b ^ c,
    "and_or": lambda a, b, c: a & b | c,
    "lshl_or": lambda a, count, c: a << (count & 31) | c,
    "bfi": lambda mask, a, b: mask & a | ~mask & b,
}


def write_and_test(op: Operation, value: Value) -> None:
    """A scalar operation also tells in `scc` whether its result has any bit set."""
    op.write(value)
    if op.is_scalar:
        SCC[0] = value != 0


@meaning("s_mov v_mov v_accvgpr_read v_accvgpr_write v_accvgpr_mov", _WIDTHS)
def move(op: Operation) -> None:
    op.write(op.source(0))


@meaning("v_pk_mov", "b32")
def move_pair(op: Operation) -> None:
    """Each part comes from its own source, and `op_sel` picks both."""
    op.setting("op_sel_hi")
    op.write(op.element(op.part, B32, 0))


@meanings(
    {"s_movrels v_movrels": (True, False), "s_movreld v_movreld": (False, True), "v_movrelsd": (True, True)},
    "b32 b64",
)
def move_indexed(op: Operation, is_indexed: tuple[bool, bool]) -> None:
    """`m0` is added to the number of the source, of the destination, or of both."""
    slots = op.slot(0), op.destination
    op.indices = {slot: M0[0] for slot, applies in zip(slots, is_indexed, strict=True) if applies}
    op.write(op.source(0))


@meaning("s_movrelsd_2 v_movrelsd_2", "b32")
def move_with_two_indices(op: Operation) -> None:
    op.indices = {op.slot(0): M0[0].field(0, 10), op.destination: M0[0].field(16, 10)}
    op.write(op.source(0))


@meaning("v_swap", "b32")
def swap(op: Operation) -> None:
    op.write_words("src0", [op.accumulator()])
    op.write(op.source(0))


@meaning("v_swap", "b16")
def swap_halves(op: Operation) -> None:
    """Both may be in one register."""
    first, second = op.accumulator(), op.source(0)
    first_offset, second_offset = 16 * op.is_high("vdst", -1), 16 * op.is_high("src0", 0)
    changed = insert(op.word("src0"), first, second_offset, 16)
    op.write_words("src0", [changed])
    is_one_register = op.register("vdst").number == op.register("src0").number
    destination = changed if is_one_register else op.word("vdst")
    op.write_words("vdst", [insert(destination, second, first_offset, 16)])


@meaning("v_cndmask", "b16 b32")
def choose(op: Operation) -> None:
    is_set = op.truth("src2") if "src2" in op.slots else lanes.lanes_of(op.lane_mask(VCC))
    op.write(select(is_set, op.source(1), op.source(0)))


@meanings(
    {
        f"{unit}_{name}": function
        for names, function in LOGIC.items()
        for name in names.split()
        for unit in "sv"
    },
    _WIDTHS,
)
def logic(op: Operation, function: Callable[..., Value]) -> None:
    write_and_test(op, function(*op.sources()))


@meaning("v_bitop3", "b16 b32")
def logic_by_table(op: Operation) -> None:
    op.write(truth_table(op.setting("bitop3"), *op.sources()))


def _shifted(op: Operation) -> tuple[Value, Value]:
    """What is shifted, and by how much. The vector operations have the count first."""
    value, count = (0, 1) if op.is_scalar else (1, 0)
    return op.source(value), op.source(count, op.format if op.format.bits == 16 else B32) & op.format.bits - 1


@meaning("s_lshl v_lshlrev v_pk_lshlrev", _WIDTHS)
def shift_left(op: Operation) -> None:
    value, count = _shifted(op)
    write_and_test(op, value << count)


@meaning("s_lshr v_lshrrev v_pk_lshrrev", _WIDTHS)
@meaning("s_ashr v_ashrrev v_pk_ashrrev", "i16 i32 i64")
def shift_right(op: Operation) -> None:
    value, count = _shifted(op)
    write_and_test(op, value >> count)


@meanings({"v_alignbit": 1, "v_alignbyte": 8}, "b32")
def shift_pair(op: Operation, unit: int) -> None:
    count = op.source(2, B16) * unit & 31
    op.write((join(op.source(1), op.source(0)) >> count).low)


@idiom
def bit_field(value: Value, offset: Value, width: Value) -> Value:
    """A field that reaches past the top is extended as the value would be."""
    size = value.type.bits
    spare = size - minimum(width, size)
    return value >> (offset & size - 1) << spare >> spare


@meaning("v_bfe", "u32 i32")
def extract(op: Operation) -> None:
    op.write(bit_field(op.source(0), op.source(1, B32), op.source(2, B32) & 31))


@meaning("s_bfe", "u32 i32 u64 i64")
def extract_scalar(op: Operation) -> None:
    place = op.source(1, B32)
    write_and_test(op, bit_field(op.source(0), place, place.field(16, 7)))


@meaning("s_bfm v_bfm", "b32 b64")
def make_mask(op: Operation) -> None:
    width, offset = (op.source(index, B32) & op.format.bits - 1 for index in (0, 1))
    op.write((constant(1, op.format.type) << width) - 1 << offset)


@meaning("s_brev v_bfrev", "b32 b64")
def reverse(op: Operation) -> None:
    op.write(reverse_bits(op.source(0)))


@meaning("v_bcnt", "u32_b32")
def count_and_add(op: Operation) -> None:
    op.write(count_ones(op.source(0)) + op.source(1))


@meanings({"s_bcnt0": True, "s_bcnt1": False}, "i32_b32 i32_b64")
def count(op: Operation, is_inverted: bool) -> None:
    write_and_test(op, count_ones(~op.source(0) if is_inverted else op.source(0)))


@meanings({"v_mbcnt_lo": 0, "v_mbcnt_hi": 1}, "u32_b32")
def count_lower_lanes(op: Operation, half: int) -> None:
    lower_lanes = (constant(1, U64) << lanes.lane_id()) - 1
    op.write(count_ones(op.source(0) & split(lower_lanes)[half]) + op.source(1))


def _first_from_top(value: Value) -> Value:
    return select(value == 0, -1, leading_zeros(value))


@meaning("s_flbit", "i32_b32 i32_b64")
@meaning("s_clz v_clz", "i32_u32 i32_u64")
@meaning("v_ffbh", "u32")
def find_highest_one(op: Operation) -> None:
    op.write(_first_from_top(op.source(0)))


@meaning("s_flbit s_cls v_cls v_ffbh", "i32 i32_i64")
def find_end_of_sign(op: Operation) -> None:
    value = op.source(0)
    op.write(_first_from_top(value ^ value >> op.format.bits - 1))


@meanings({"s_ff0": True, "s_ff1 s_ctz v_ctz v_ffbl": False}, "b32 i32_b32 i32_b64")
def find_lowest(op: Operation, is_inverted: bool) -> None:
    op.write(_first_from_top(reverse_bits(~op.source(0) if is_inverted else op.source(0))))


@meaning("v_perm", "b32")
def permute_bytes(op: Operation) -> None:
    high, low, selectors = op.sources()
    op.write(pack([_chosen_byte(join(low, high), selectors.field(8 * n, 8)) for n in range(4)], 8))


@idiom
def _chosen_byte(choices: Value, selector: Value) -> Value:
    """0 to 7 are bytes, 8 to 11 the signs of halves, 12 is zeros, and any higher is ones."""
    sign = select(choices.bit((selector & 3) * 16 + 15), 0xFF, 0)
    fixed = select(selector == 12, 0, 0xFF)
    return select(selector < 8, (choices >> selector * 8).low, select(selector < 12, sign, fixed))
