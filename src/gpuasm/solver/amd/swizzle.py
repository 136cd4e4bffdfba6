"""The `swizzle(...)` macros that stand for the offset of `ds_swizzle_b32`."""

from functools import cache

from gpuasm.isa.grammar import Arm, Choice, Field, Names, Node, Number, bits, seq
from gpuasm.solver.amd.layout import fixed
from gpuasm.solver.amd.numbers import exactly

_LANE_BITS = 5
_ALL_LANES = (1 << _LANE_BITS) - 1
#: What a bit of the lane's number becomes, by its bits in the masks `and`, `or` and `xor`.
_LETTERS = ((0, "0"), (2, "1"), (1, "p"), (5, "i"), (3, "1"), (4, "1"), (6, "0"), (7, "0"))


@cache
def pattern(field: Field, rotates: bool) -> Node:
    """`rotates` says that the processor has the modes ROTATE and FFT."""
    ((start, _),) = field.slices

    def macro(name: str, *arguments: Node) -> Node:
        return seq(f"swizzle({name}", *(part for argument in arguments for part in (",", argument)), ")")

    def masks(keep: int, invert: int) -> int:
        return keep | invert << 2 * _LANE_BITS

    lanes = (Number(bits(start + 2 * lane, 2), "dec") for lane in range(4))
    arms = [Arm(macro("QUAD_PERM", *lanes), *fixed(start + 8, 8, 0x80))]
    if rotates:
        arms.append(Arm(macro("FFT", Number(bits(start, 5), "dec")), *fixed(start + 13, 3, 0b111)))
        rotation = macro("ROTATE", Number(bits(start + 10), "dec"), Number(bits(start + 5, 5), "dec"))
        arms.append(Arm(rotation, *fixed(start + 13, 3, 0b110)))
    for power in range(_LANE_BITS):
        arms.append(Arm(macro("SWAP", exactly(1 << power)), *fixed(start, 16, masks(_ALL_LANES, 1 << power))))
    for power in range(1, _LANE_BITS + 1):
        size = 1 << power
        arms.append(Arm(macro("REVERSE", exactly(size)), *fixed(start, 16, masks(_ALL_LANES, size - 1))))
        lane = bits(start + _LANE_BITS, power)
        guard = fixed(start, 16, masks(_ALL_LANES + 1 - size, 0))
        arms.append(
            Arm(macro("BROADCAST", exactly(size), Number(lane, "dec")), guard.mask & ~lane.mask, guard.value)
        )
    letters = (
        Names(Field(tuple((start + bit + _LANE_BITS * mask, 1) for mask in range(3))), _LETTERS)
        for bit in reversed(range(_LANE_BITS))
    )
    arms.append(Arm(macro("BITMASK_PERM", seq('"', *letters, '"')), *fixed(start + 15, 1, 0)))
    return Choice((*arms, Arm(Number(field, "dec"))))
