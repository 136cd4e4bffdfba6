"""Tiles in memory: matrices that are multiplied where they lie, and boxes that are copied out of arrays.

Every number here may be a uniform value, because descriptors are made at run time. Each function works once
for the warp, if any lane is on.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple, TypeAlias

from gpuasm.emulator import effects, matrices
from gpuasm.emulator.effects import Space
from gpuasm.emulator.matrices import Matrix
from gpuasm.emulator.values import U64, Value, like

Number: TypeAlias = Value | int

AXES = 5
_ENDLESS = (1 << 32) - 1


class Swizzle(NamedTuple):
    """Flips those bits of an address that are set in `(address - start) >> shift & mask`."""

    mask: Number = 0
    shift: Number = 0
    start: Number = 0


class Steps(NamedTuple):
    """The offsets of a sequence: `length` items make a group, and `groups` of those an outer one."""

    length: Number
    stride: Number
    groups: Number = _ENDLESS
    group_stride: Number = 0
    outer_stride: Number = 0
    #: How many are skipped.
    first: Number = 0


class Stored(NamedTuple):
    """A matrix in memory. Its lines are its rows, or else its columns, in chunks of at most 16 bytes."""

    rows: Number
    columns: Number
    #: As `matrices.element` gives it.
    element: Value
    space: Space
    start: Value
    #: The bits from one element to the next, and how many elements a chunk has.
    pitch: Number
    per_chunk: Number
    lines: Steps
    chunks: Steps
    is_transposed: Number = 0
    swizzle: Swizzle = Swizzle()

    def load(self) -> Matrix:
        """With no lane on, it is all zeros."""
        matrix = matrices.fresh()
        effects.call("load_matrix", [matrix.number, *self._record()])
        return matrix

    def store(self, matrix: Matrix) -> None:
        effects.call("store_matrix", [matrix.number, *self._record()])

    def _record(self) -> list[Number]:
        shape = [self.rows, self.columns, self.element, self.space, self.start.to(U64)]
        packing = [self.pitch, self.per_chunk, self.is_transposed]
        return [*shape, *packing, *self.lines, *self.chunks, *self.swizzle]


class Axis(NamedTuple):
    """A box has `length` indices from a signed `start`, `step` apart. The array has 0 to `last`."""

    start: Number = 0
    length: Number = 1
    step: Number = 1
    last: Number = _ENDLESS
    #: In bytes. Along the first axis, items and indices follow each other.
    stride: Number = 0


class Update(IntEnum):
    """How a stored element is combined with the one that was there."""

    REPLACE = 0
    ADD = 1
    MIN = 2
    MAX = 3
    INC = 4
    DEC = 5
    AND = 6
    OR = 7
    XOR = 8


class Box(NamedTuple):
    """A part of an array, and its place in shared memory, where its first axis varies fastest."""

    space: Space
    array: Value
    axes: Sequence[Axis]
    shared: Value
    item_bytes: Number = 1
    #: The bytes from one item to the next in shared memory.
    item_pitch: Number = 1
    swizzle: Swizzle = Swizzle()

    def load(self, fill: Number = 0, rounded_bits: Number = 0, ranks: Number = 0) -> None:
        """Copies it to shared memory: with a mask of `ranks`, to each of those blocks of the cluster.

        What lies outside the array is filled with a word. Singles may have their lowest bits rounded away.
        """
        effects.call("load_box", [*self._record(), fill, rounded_bits, ranks])

    def store(self, update: Update = Update.REPLACE, element: Number = 0, flushes: Number = 0) -> None:
        """Copies it to the array, but for what lies outside. An update needs the format of the elements."""
        effects.call("store_box", [*self._record(), update, element, flushes])

    def _record(self) -> list[Number]:
        record: list[Number] = [self.space, self.array.to(U64), self.item_bytes, self.item_pitch]
        for axis in [*self.axes, *[Axis()] * (AXES - len(self.axes))]:
            record += [axis.start, axis.length, axis.step, axis.last, like(axis.stride, U64)]
        return [*record, self.shared, *self.swizzle]
