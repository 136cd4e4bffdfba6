"""Where the lanes of a warp hold the parts of a matrix, and how tensor cores add products up.

Four neighbouring lanes, a quad, share a row. The eight quads hold eight rows, and further registers hold the
next eight rows before the next columns.
"""

from functools import cache

from gpuasm.emulator import effects, matrices
from gpuasm.emulator.matrices import I4, I8, U1, U2, U4, U8, Layout, Matrix, Sum
from gpuasm.emulator.values import (
    BF16,
    E2M1,
    E2M3,
    E3M2,
    E4M3,
    E5M2,
    F16,
    F32,
    TF32,
    TRUE,
    Type,
    Value,
    select,
)
from gpuasm.nvidia.semantics.machine import ARCHITECTURE
from gpuasm.nvidia.semantics.operands import Operation

QUAD, QUADS = 4, 8

HALVES = {"BF16": BF16, "TF32": TF32}
INTEGERS = {"U8": U8, "S8": I8, "U4": U4, "S4": I4}
SMALL_FLOATS = {"E4M3": E4M3, "E5M2": E5M2, "E3M2": E3M2, "E2M3": E2M3, "E2M1": E2M1}

#: The generations whose sums of halves into singles have been measured.
_MEASURED = range(80, 101)


@cache
def factor(rows: int, depth: int, bits: int) -> Layout:
    """The layout of A, or of B transposed. A lane holds a word's worth of neighbours, or one double."""
    width = max(bits, 32)

    def place(row: int, column: int) -> tuple[int, int]:
        part, bit = divmod(column * bits, width)
        register = row // QUADS + rows // QUADS * (part // QUAD)
        return row % QUADS * QUAD + part % QUAD, register * width + bit

    return matrices.layout(rows, depth, place)


@cache
def accumulator(rows: int, columns: int, bits: int) -> Layout:
    """A lane holds pairs of neighbours."""

    def place(row: int, column: int) -> tuple[int, int]:
        pair = row // QUADS + rows // QUADS * (column // 2 // QUAD)
        return row % QUADS * QUAD + column // 2 % QUAD, (2 * pair + column % 2) * bits

    return matrices.layout(rows, columns, place)


def words_of(layout: Layout) -> int:
    return layout.highest // 32 + 1


def addend(op: Operation, count: int) -> list[Value]:
    """The words of C. A false predicate after it starts the sum afresh."""
    adds = op.truth_or("psrc0", TRUE)
    return [select(adds, word, 0) for word in op.words("src2", count)]


def spread(product: Matrix, layout: Layout, type: Type) -> list[Value]:
    return matrices.spread(product, layout, type, ARCHITECTURE.nans.get(type))


def expanded(packed: Matrix, metadata: Value, selector: int, depth: int, bits: int) -> Matrix:
    """A sparse A of 16 rows, `depth` wide when dense. `selector` picks the lanes with its metadata."""
    layout = _positions(selector, depth * bits // 8, bits)
    if bits == 32:
        return matrices.expand(packed, matrices.gather([metadata], layout, U1), group=2)
    return matrices.expand(packed, matrices.gather([metadata], layout, U2))


@cache
def _positions(selector: int, row_bytes: int, bits: int) -> Layout:
    """The layout of sparsity metadata. A word covers 32 dense bytes: of one row if narrow, else of two."""
    parts = row_bytes // 32
    lanes = parts if bits >= 16 else 2 * parts
    if not 0 < lanes * (selector + 1) <= QUAD:
        raise effects.Unsupported(f"this shape has no sparsity selector {selector}")
    per_part = {32: 4, 16: 8}.get(bits, 16)

    def place(row: int, column: int) -> tuple[int, int]:
        part, index = divmod(column, per_part)
        first = row % QUADS * QUAD + selector * lanes
        if bits < 16:
            return first + 2 * part + row // QUADS, 2 * index
        # A single counts as two halves, and the high bit of the first one's position tells its own.
        return first + part, row // QUADS * 16 + (2 * index if bits == 16 else 4 * index + 1)

    return matrices.layout(16, parts * per_part, place)


def summation(generation: int, bits: int, result: Type, is_sparse: bool = False) -> Sum:
    """For floats of `bits` bits. Wherever the rule has not been measured, it is marked as approximate."""
    if bits != 16 or result is not F32 or is_sparse or generation not in _MEASURED:
        effects.approximate()
    block = (256 if generation >= 90 else 128) // bits
    if is_sparse:
        block *= 2
    if bits == 8 and generation <= 90:
        return Sum(block, kept_bits=13, truncates=result is not F16, fraction=13)
    usual_bits = 25 if generation >= 90 else 24
    return Sum(block, kept_bits=35 if bits == 4 else usual_bits, truncates=result is not F16)
