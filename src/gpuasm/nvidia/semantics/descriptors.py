"""The 64 bits that describe a factor in shared memory to a warpgroup or to a tensor-memory multiply.

A factor is made of atoms: eight lines of 16 to 128 bytes, within which the 16-byte chunks are swizzled. The
lines are its rows, or with the factor transposed its columns.
"""

from typing import NamedTuple

from gpuasm.emulator.effects import CLUSTER_RANK_SHIFT, Space
from gpuasm.emulator.tiles import Number, Steps, Stored, Swizzle
from gpuasm.emulator.values import FALSE, Value, select
from gpuasm.nvidia.semantics.operands import look_up

#: By the top three bits: the bytes of a line, and the swizzle's mask. With 1, it swizzles chunks in pairs.
_LINE_BYTES = [16, 128, 128, 16, 64, 16, 32, 16]
_MASKS = [0, 0x60, 0x70, 0, 0x30, 0, 0x10, 0]
_IN_PAIRS = 1


class Packing(NamedTuple):
    #: As `matrices.element` gives it.
    element: Value
    #: The bits from one element to the next, and how many elements 16 bytes hold.
    pitch: Number
    per_chunk: Number


def factor(
    descriptor: Value,
    rank: Value,
    shape: tuple[Number, Number],
    packing: Packing,
    is_transposed: Value = FALSE,
    first_row: Number = 0,
) -> Stored:
    """Some rows of a factor, in the shared memory of the block with this rank."""
    low, high = descriptor.low, descriptor.high
    start = low.field(0, 14) << 4 | rank << CLUSTER_RANK_SHIFT
    leading, stride, kind = low.field(16, 14) << 4, high.field(0, 14) << 4, high >> 29
    line_bytes, in_pairs = look_up(_LINE_BYTES, kind), kind == _IN_PAIRS
    is_swapped = is_transposed & (line_bytes == 16)
    lines = Steps(
        select(in_pairs, 4, 8),
        line_bytes,
        group_stride=select(is_swapped, leading, stride),
        first=select(is_transposed, 0, first_row),
    )
    chunks = Steps(
        line_bytes >> 4,
        16,
        group_stride=select(is_swapped, stride, leading),
        first=select(is_transposed, first_row, 0) // packing.per_chunk,
    )
    swizzle = Swizzle(look_up(_MASKS, kind), select(in_pairs, 2, 3), high.field(17, 3) << 7)
    element, pitch, per_chunk = packing
    return Stored(
        *shape, element, Space.SHARED, start, pitch, per_chunk, lines, chunks, is_transposed, swizzle
    )
