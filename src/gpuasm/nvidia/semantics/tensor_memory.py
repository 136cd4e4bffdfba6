"""Tensor memory: 128 rows of 512 words in each block, which hold the sums of its multiplies.

An address has the row in its high half and the column in its low half. Columns are allocated 32 at a time.
"""

from collections.abc import Callable
from typing import NamedTuple

from gpuasm.emulator import asynchronous, effects, lanes, matrices
from gpuasm.emulator.effects import CLUSTER_RANK_SHIFT, TENSOR_ROW_STRIDE, Space
from gpuasm.emulator.tiles import Number, Steps, Stored
from gpuasm.emulator.values import U32, Value, constant, join, like, pack, select
from gpuasm.nvidia.semantics import descriptors
from gpuasm.nvidia.semantics.descriptors import Packing
from gpuasm.nvidia.semantics.machine import ALLOCATED_COLUMNS, LANES
from gpuasm.nvidia.semantics.operands import Operation, meaning
from gpuasm.nvidia.semantics.waits import MBARRIER, Queue, in_one_lane

_UNIT_SHIFT, _UNITS = 5, 16
_ALLOCATOR = 0x40
_REPEATS = {f"x{1 << n}": 1 << n for n in range(1, 8)}


def prepare_allocator() -> None:
    """Sets up what the code of ptxas expects in reserved shared memory, as the driver does before a kernel.

    An mbarrier and its phase pass an allocation from the even block of a pair to the odd one.
    """
    rank = lanes.block_rank()
    barrier = MBARRIER.fresh(1)
    words: list[Number] = [0, 0, barrier & U32.mask, barrier >> 32, ~rank & 1, 0, 0, 0]
    start = (rank << CLUSTER_RANK_SHIFT) + _ALLOCATOR
    for index, word in enumerate(words):
        effects.store(Space.SHARED, start + 4 * index, [like(word, U32)], 4)


def place(address: Value, rank: Value) -> Value:
    """The address in `Space.TENSOR`."""
    return join(address << 2, rank)


def ranks(op: Operation) -> list[Value]:
    """The blocks that an instruction works for: its own, or with `.2CTA` its pair."""
    rank = lanes.block_rank()
    return [rank & ~1, rank | 1] if op.has("2CTA") else [rank]


def require_allocated(address: Value, columns: Number) -> None:
    first = address.field(0, 16)
    needed = (2 << (first + columns - 1 >> _UNIT_SHIFT)) - (1 << (first >> _UNIT_SHIFT))
    (allocated,) = effects.load(Space.BLOCK, join(ALLOCATED_COLUMNS, lanes.block_rank()), 4)
    with effects.when(needed & ~allocated != 0):
        effects.fault("memory", "it uses columns of tensor memory that are not allocated")


@meaning("UTCATOMSWS")
def allocate(op: Operation) -> None:
    """It works on a mask of the allocated units, and finds the first aligned run of free ones."""
    given, is_for_pair = op.read("src0"), op.has("2CTA")
    kind = op.word("AND OR FIND_AND_SET")

    def first_free(mask: Value) -> Value:
        found = constant(_UNITS)
        for unit in reversed(range(_UNITS)):
            is_free = (mask >> unit & (1 << given) - 1 == 0) & (unit & given - 1 == 0)
            found = select(is_free & (given <= _UNITS - unit), unit, found)
        return found

    def update(mask: Value) -> Value:
        if kind == "FIND_AND_SET":
            return mask | ((1 << given) - 1 << first_free(mask)).field(0, _UNITS)
        return mask & given if kind == "AND" else mask | given

    with effects.when(in_one_lane()):
        old = lanes.first(
            effects.atomic(Space.BLOCK, join(ALLOCATED_COLUMNS, lanes.block_rank()), U32, update)
        )
        if is_for_pair:
            added = update(old) & ~old
            other = join(ALLOCATED_COLUMNS, lanes.block_rank() ^ 1)
            effects.atomic(Space.BLOCK, other, U32, lambda mask: mask | added)
    if kind != "FIND_AND_SET":
        op.write(old)
        return
    op.word("ALIGN")
    unit = first_free(old)
    op.write(unit)
    op.write(unit < _UNITS, "pdst0")
    with effects.when(unit == _UNITS):
        asynchronous.poll_again()


@meaning("UVIRTCOUNT")
def give_up_allocating(op: Operation) -> None:
    """It lets other blocks onto the multiprocessor."""
    op.allow({"DEALLOC", "SMPOOL"})
    op.read("src0")


class _Shape(NamedTuple):
    """Which part of its warp's 32 rows each lane has."""

    #: The registers of one repeat, and the columns.
    registers: int
    columns: int
    #: The row and the column of a lane's first register, and how far from those each other one is.
    start: Callable[[Value], tuple[Value, Number]]
    offset: Callable[[int], tuple[int, int]] = lambda register: (0, 0)
    lanes: range = range(LANES)


_WHOLE_ROWS = _Shape(1, 1, lambda lane: (lane, 0))
_SHAPES = {
    "16dp32bit_t0_t15": _Shape(1, 1, lambda lane: (lane & 15, 0), lanes=range(16)),
    "16dp32bit_t16_t31": _Shape(1, 1, lambda lane: (lane & 15, 0), lanes=range(16, LANES)),
    "16dp64bit": _Shape(1, 2, lambda lane: ((lane >> 2) + (lane & 1) * 8, lane >> 1 & 1)),
    "16dp128bit": _Shape(2, 4, lambda lane: (lane >> 2, lane & 3), lambda n: (n * 8, 0)),
    "16dp256bit": _Shape(4, 8, lambda lane: (lane >> 2, (lane & 3) * 2), lambda n: (n // 2 * 8, n % 2)),
}


@meaning("LDTM STTM")
def move(op: Operation) -> None:
    """A warp reaches only its own quarter of the rows. Packed, a register has halves of two columns."""
    shape, repeats = op.choice(_SHAPES, _WHOLE_ROWS), op.choice(_REPEATS, 1)
    width = 2 if op.word("PACK16BIT EXPAND16BIT", "") else 1
    given, lane = op.address(space="tmem"), lanes.lane_id()
    require_allocated(given, shape.columns * repeats * width)
    row, column = shape.start(lane)
    row += lanes.warp_id() % 4 * LANES + given.field(16, 5)
    start = (row << 16) + given.field(0, 16) + column * width << 2
    rank, count = lanes.block_rank(), shape.registers * repeats

    def address(register: int) -> Value:
        rows, columns = shape.offset(register % shape.registers)
        columns += register // shape.registers * shape.columns
        return join(start + (rows * TENSOR_ROW_STRIDE + 4 * width * columns), rank)

    # Neighbouring columns of a row are moved together.
    together = min(count, 4 // width) if shape.columns == 1 else 1
    size = 4 * width * together
    with effects.when((lane >= shape.lanes.start) & (lane < shape.lanes.stop)):
        if op.mnemonic == "LDTM":
            words = []
            for register in range(0, count, together):
                words += effects.load(Space.TENSOR, address(register), size, 4)
            if width == 2:
                words = [pack(words[n : n + 2], 16) for n in range(0, 2 * count, 2)]
            op.write_words(words)
            return
        words = op.words("src0", count)
        if width == 2:
            words = [word.field(offset, 16) for word in words for offset in (0, 16)]
        with asynchronous.work(Queue.TENSOR_STORES):
            for register in range(0, count, together):
                part = words[register * width : (register + together) * width]
                effects.store(Space.TENSOR, address(register), part, size, 4)


class _Copy(NamedTuple):
    rows: int
    words: int
    #: Where the rows go, as the first row of each copy and the distance between their groups of 32.
    starts: tuple[int, ...] = (0,)
    spacing: int = 32


_COPIES = {
    "128dp128bit": _Copy(128, 4),
    "2x64dp128bit_lw02_lw13": _Copy(64, 4, (0, 64)),
    "2x64dp128bit_lw01_lw23": _Copy(64, 4, (0, 32), 64),
    "4x32dp128bit": _Copy(32, 4, (0, 32, 64, 96)),
}


@meaning("UTCCP")
def copy_from_shared(op: Operation) -> None:
    op.allow({"T", "S"})
    shape, target = op.choice(_COPIES, _Copy(128, 8)), op.address(space="tmem")
    descriptor, packing = join(*op.bracketed("addr1", 2)), Packing(matrices.element(U32), 32, 4)
    lines = Steps(32, TENSOR_ROW_STRIDE, group_stride=shape.spacing * TENSOR_ROW_STRIDE)
    require_allocated(target, shape.words)
    with asynchronous.work(Queue.MULTIPLIES):
        for rank in ranks(op):
            words = descriptors.factor(descriptor, rank, shape[:2], packing).load()
            for row in shape.starts:
                in_rows(place(target + (row << 16), rank), shape[:2], packing, lines).store(words)


def in_rows(
    start: Value, shape: tuple[Number, Number], packing: Packing, lines: Steps, chunks: Steps | None = None
) -> Stored:
    """A matrix in tensor memory."""
    chunks = chunks or Steps(1, 0, group_stride=16)
    return Stored(
        *shape, packing.element, Space.TENSOR, start, packing.pitch, packing.per_chunk, lines, chunks
    )


@meaning("UTCBAR")
def arrive_after_multiplies(op: Operation) -> None:
    op.allow({"2CTA"})
    op.require("src0", constant(0))
    mask = op.read("src1").field(0, 16)
    with effects.when(in_one_lane()):
        MBARRIER.signal(Queue.MULTIPLIES, op.address(), arrivals=1, ranks=mask if op.has("MULTICAST") else 0)
