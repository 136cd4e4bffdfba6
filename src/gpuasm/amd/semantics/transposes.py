"""Loads that transpose what a group of lanes reads, so that it lands in the layout of a matrix factor."""

from collections.abc import Sequence

from gpuasm.amd.semantics.addressing import place
from gpuasm.amd.semantics.dpp import ROW
from gpuasm.amd.semantics.operation import Operation
from gpuasm.amd.semantics.registry import meanings
from gpuasm.emulator import effects, lanes
from gpuasm.emulator.values import Value, join, pack, select

#: On gfx12, this many lanes transpose a square of elements.
_SQUARE = 8


def _transposed(words: Sequence[Value], bits: int, sources: Sequence[Value]) -> list[Value]:
    """Each lane takes one element from each source. Its own number says which, modulo how many there are."""
    offset = (lanes.lane_id() & 32 * len(words) // bits - 1) * bits
    elements = []
    for source in sources:
        given = [lanes.shuffle(word, source) for word in words]
        pair = join(*given[:2])
        if len(given) > 2:
            pair = select(offset < 64, pair, join(*given[2:]))
        elements.append((pair >> (offset & 63)).low)
    count = 32 // bits
    return [pack(elements[start : start + count], bits) for start in range(0, len(elements), count)]


@meanings({f"ds_read_b64_tr_b{bits}": bits for bits in (4, 8, 16)})
def from_shared(op: Operation, bits: int) -> None:
    """A row of lanes reads lines of 16 elements, each line with one or more lanes. A lane gets a column."""
    lane, count = lanes.lane_id(), 64 // bits
    lanes_a_line = ROW // count
    first = lane & -ROW | (lane & ROW - 1) >> count.bit_length() - 1
    sources = [first + lanes_a_line * n for n in range(count)]
    op.write_words("vdst", _transposed(place(op).load(8), bits, sources))


@meanings({"global_load_tr_b64": 8, "global_load_tr_b128": 16})
def from_global(op: Operation, bits: int) -> None:
    """In a wave of 64, only the lower lanes read, and the upper ones get the second half of each column."""
    lane, count = lanes.lane_id(), _SQUARE * 32 // op.lanes
    with effects.when(lane < 32):
        words = place(op).load(_SQUARE * bits // 8)
    first = (lane & 32 - _SQUARE) + (lane >> 5) * count
    op.write_words("vdst", _transposed(words, bits, [first + n for n in range(count)]))
