"""Where the elements of matrices lie among the lanes and registers of a wave.

Both factors are taken with the summed index along their rows, so that a row of B is a column of the result.
Mostly a row has one lane in each group of lanes, and the groups take turns to hold a run of its elements.
"""

from functools import cache
from typing import NamedTuple

from gpuasm.emulator.matrices import Layout, layout

_WAVE, _SIDE = 64, 16
#: For each `blgp`, the rows of 16 lanes that the four rows read.
_PATTERNS = ((0, 1, 2, 3), (0, 1, 0, 1), (2, 3, 2, 3), (1, 2, 3, 0), *((n,) * 4 for n in range(4)))


class Shape(NamedTuple):
    """An MFMA multiplies `blocks` pairs of factors, of `rows` by `depth` elements each."""

    rows: int
    depth: int
    blocks: int


def _in_turns(index: int, run: int, groups: int) -> tuple[int, int]:
    """The group of lanes that holds an element, and its position among that lane's elements."""
    turn, inside = divmod(index, run)
    return turn % groups, turn // groups * run + inside


@cache
def mfma_factor(shape: Shape, bits: int, *, shared: int = 0, leader: int = 0, pattern: int = 0) -> Layout:
    """Every `2**shared` blocks use the factor of the `leader` among them. `pattern` is that of `blgp`."""
    span = shape.rows * shape.blocks
    groups = _WAVE // span
    run = shape.depth // groups
    if run * bits == 256:
        run //= 2

    def place(row: int, k: int) -> tuple[int, int]:
        block, inside = divmod(row, shape.rows)
        group, position = _in_turns(k, run, groups)
        lane = group * span + ((block >> shared << shared) + leader) * shape.rows + inside
        return _PATTERNS[pattern][lane // _SIDE] * _SIDE + lane % _SIDE, position * bits

    return layout(span, shape.depth, place)


@cache
def mfma_result(shape: Shape, bits: int) -> Layout:
    """A lane holds a part of one column. Blocks that are too small to fill a wave lie side by side."""
    side = shape.rows
    run = 1 if bits == 64 else 4
    abreast = max(_WAVE * run // side**2, 1)
    groups = _WAVE // (side * abreast)

    def place(row: int, column: int) -> tuple[int, int]:
        block, inside = divmod(row, side)
        group, position = _in_turns(inside, run, groups)
        position += block // abreast * side // groups
        return (group * abreast + block % abreast) * side + column, position * bits

    return layout(side * shape.blocks, side, place)


@cache
def replicated_factor(lanes: int, bits: int, *, is_shared_out: bool) -> Layout:
    """On gfx11, the copy in each group of 16 lanes: all its rows, or those that the group computes."""
    groups = lanes // _SIDE

    def place(row: int, k: int) -> tuple[int, int]:
        if not is_shared_out:
            return row, k * bits
        group, position = divmod(row, _SIDE // groups)
        return group * _SIDE + position * groups + group, k * bits

    return layout(_SIDE if is_shared_out else lanes, _SIDE, place)


@cache
def shared_out_result(lanes: int) -> Layout:
    """On gfx11, the rows of the result in the order of the groups of lanes that compute them."""

    def place(row: int, column: int) -> tuple[int, int]:
        group, position = divmod(row, _SIDE * _SIDE // lanes)
        return group * _SIDE + column, position * 32

    return layout(_SIDE, _SIDE, place)


def _in_wmma(lanes: int, line: int, index: int, length: int, run: int, bits: int) -> tuple[int, int]:
    """The lane and position of an element on gfx12.

    A wave of 64 moves the upper half of the registers that a wave of 32 would use to its upper lanes.
    """
    group, position = _in_turns(index, run, 2)
    kept = max(length // 4, 32 // bits) if lanes == 64 else length
    return position // kept * 32 + group * _SIDE + line, position % kept


@cache
def wmma_factor(lanes: int, depth: int, bits: int, *, width: int, run_bits: int = 64) -> Layout:
    """Of elements of `bits` bits. The positions of sparse ones lie in that order, with another `width`."""
    run = min(depth // 2, run_bits // bits)

    def place(row: int, k: int) -> tuple[int, int]:
        lane, position = _in_wmma(lanes, row, k, depth, run, bits)
        return lane, position * width

    return layout(_SIDE, depth, place)


@cache
def wmma_result(lanes: int, bits: int) -> Layout:
    def place(row: int, column: int) -> tuple[int, int]:
        lane, position = _in_wmma(lanes, column, row, _SIDE, _SIDE // 2, bits)
        return lane, position * bits

    return layout(_SIDE, _SIDE, place)
