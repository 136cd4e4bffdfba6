"""What only the scalar unit does: arithmetic that sets `scc`, choices by `scc`, and changes to `exec`."""

from collections.abc import Callable

from gpuasm.amd.semantics.bits import LOGIC, write_and_test
from gpuasm.amd.semantics.formats import B16, B32
from gpuasm.amd.semantics.integers import add_with_carry, subtract_with_borrow
from gpuasm.amd.semantics.machine import EXEC, SCC
from gpuasm.amd.semantics.operands import joined, split
from gpuasm.amd.semantics.operation import Operation
from gpuasm.amd.semantics.registry import meaning, meanings
from gpuasm.emulator.values import FALSE, U64, Value, constant, pack, select


@meanings({"s_add s_add_co": False, "s_addc s_add_co_ci": True}, "u32")
def add(op: Operation, has_carry: bool) -> None:
    total, SCC[0] = add_with_carry(op.source(0), op.source(1), SCC[0] if has_carry else FALSE)
    op.write(total)


@meanings({"s_sub s_sub_co": False, "s_subb s_sub_co_ci": True}, "u32")
def subtract(op: Operation, has_borrow: bool) -> None:
    difference, SCC[0] = subtract_with_borrow(op.source(0), op.source(1), SCC[0] if has_borrow else FALSE)
    op.write(difference)


@meaning("s_add s_add_co s_addk s_addk_co", "i32")
def add_signed(op: Operation) -> None:
    """`scc` tells whether the sum overflows."""
    a, b = op.sources() or (op.accumulator(), op.short_constant())
    total = a + b
    op.write(total)
    SCC[0] = (a ^ total) & (b ^ total) < 0


@meaning("s_sub s_sub_co", "i32")
def subtract_signed(op: Operation) -> None:
    a, b = op.sources()
    difference = a - b
    op.write(difference)
    SCC[0] = (a ^ b) & (a ^ difference) < 0


@meanings({"s_add_nc": Value.__add__, "s_sub_nc": Value.__sub__}, "u64")
def add_wide(op: Operation, function: Callable[[Value, Value], Value]) -> None:
    op.write(function(*op.sources()))


@meanings({f"s_lshl{count}_add": count for count in range(1, 5)}, "u32")
def shift_and_add(op: Operation, count: int) -> None:
    a, b = op.sources()
    total = (a.to(U64) << count) + b.to(U64)
    op.write(total.low)
    SCC[0] = total.high != 0


@meanings({"s_min": Value.__lt__, "s_max": Value.__ge__}, "u32 i32")
def extreme(op: Operation, wins: Callable[[Value, Value], Value]) -> None:
    a, b = op.sources()
    op.write(select(wins(a, b), a, b))
    SCC[0] = wins(a, b)


@meaning("s_abs", "i32")
def magnitude(op: Operation) -> None:
    write_and_test(op, abs(op.source(0)))


@meaning("s_absdiff", "i32")
def distance(op: Operation) -> None:
    write_and_test(op, abs(op.source(0) - op.source(1)))


@meaning("s_movk", "i32")
def move_constant(op: Operation) -> None:
    op.write(op.short_constant())


@meaning("s_mulk", "i32")
def multiply_by_constant(op: Operation) -> None:
    op.write(op.accumulator() * op.short_constant())


@meaning("s_cselect", "b32 b64")
def choose(op: Operation) -> None:
    op.write(select(SCC[0], *op.sources()))


@meaning("s_cmov", "b32 b64")
@meaning("s_cmovk", "i32")
def move_if_set(op: Operation) -> None:
    value = op.source(0) if "ssrc0" in op.slots else op.short_constant()
    op.write(select(SCC[0], value, op.accumulator()))


@meanings({"s_bitset0": False, "s_bitset1": True}, "b32 b64")
def set_bit(op: Operation, is_set: bool) -> None:
    bit = constant(1, op.format.type) << (op.source(0, B32) & op.format.bits - 1)
    op.write(op.accumulator() | bit if is_set else op.accumulator() & ~bit)


@meanings({f"s_pack_{low}{high}": (low == "h", high == "h") for low in "lh" for high in "lh"}, "b32_b16")
def pack_halves(op: Operation, halves: tuple[bool, bool]) -> None:
    op.write(pack([B16.part(op.source(index, B32), half) for index, half in enumerate(halves)], 16))


@meaning("s_bitreplicate", "b64_b32")
def double_bits(op: Operation) -> None:
    spread = op.source(0).to(U64)
    for width in (16, 8, 4, 2, 1):
        alternate_groups = U64.mask // ((1 << width) + 1)
        spread = (spread | spread << width) & alternate_groups
    op.write(spread * 3)


def _busy_quads(mask: Value) -> Value:
    """The lowest bit of each four, where any of the four is set."""
    pairs = mask | mask >> 1
    return (pairs | pairs >> 2) & mask.type.mask // 15


@meaning("s_wqm", "b32 b64")
def whole_quads(op: Operation) -> None:
    write_and_test(op, _busy_quads(op.source(0)) * 15)


@meaning("s_quadmask", "b32 b64")
def bit_for_each_quad(op: Operation) -> None:
    quads, gathered = _busy_quads(op.source(0)), constant(0, op.format.type)
    for n in range(op.format.bits // 4):
        gathered |= quads >> 3 * n & 1 << n
    write_and_test(op, gathered)


_CHANGES_OF_EXEC = {
    f"s_{name}_{kept}": (function, kept == "saveexec")
    for names, function in LOGIC.items()
    for name in names.split()
    for kept in ("saveexec", "wrexec")
}


@meanings(_CHANGES_OF_EXEC, "b32 b64")
def change_exec(op: Operation, variant: tuple[Callable[..., Value], bool]) -> None:
    """The destination gets the old `exec` for `saveexec`, and the new one for `wrexec`."""
    function, saves_old = variant
    old = joined([EXEC[n] for n in range(op.format.bits // 32)])
    new = function(op.source(0), old)
    op.write(old if saves_old else new)
    for n, word in enumerate(split(new)):
        EXEC[n] = word
    SCC[0] = new != 0
