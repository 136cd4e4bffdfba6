"""Matrix products of one warp, whose factors are in registers, and the moves that arrange those."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from gpuasm.emulator import effects, lanes, matrices
from gpuasm.emulator.effects import Space, Unsupported
from gpuasm.emulator.floats import Rounding
from gpuasm.emulator.matrices import E8M0, U1, U4, U8, U16, Layout, Matrix, Sum
from gpuasm.emulator.values import E2M1, E4M3, F16, F32, F64, I32, TF32, TRUE, Type, Value, join, like
from gpuasm.nvidia.semantics import fragments
from gpuasm.nvidia.semantics.fragments import HALVES, INTEGERS, QUAD, QUADS, SMALL_FLOATS
from gpuasm.nvidia.semantics.operands import Operation, meaning
from gpuasm.nvidia.semantics.reals import ROUNDINGS

RESULTS = {"F16": F16, "F32": F32}
_U6 = Type("u6", 6, "unsigned")
#: The rows of A and its dense columns. B always has 8 columns.
_SHAPES = {
    f"{rows}{between}8{between}{depth}": (rows, depth)
    for rows in (8, 16)
    for depth in (4, 8, 16, 32, 64, 128, 256)
    for between in ("", "x")
}
_COLUMNS = 8


class _Factor(NamedTuple):
    type: Type
    #: What an element takes in a register.
    bits: int

    @property
    def element(self) -> Value:
        """A float of four bits lies in the middle of its byte."""
        return matrices.element(self.type, 2 if (self.type, self.bits) == (E2M1, 8) else 0)


def _factor_words(op: Operation, slot: str, layout: Layout) -> list[Value]:
    op.marked(slot, "ROW" if slot == "src0" else "COL")
    return op.words(slot, fragments.words_of(layout))


def _multiply(op: Operation, left: _Factor, right: _Factor, result: Type, how: Sum | None = None) -> None:
    """Without `how`, it adds as the target does for floats."""
    rows, depth = op.choice(_SHAPES)
    is_sparse, is_scaled = op.has("SP"), op.has("SF")
    least_rows, least_row_bits = (16, 256) if is_sparse else (8, 128)
    if left.bits != right.bits or rows < least_rows or depth * left.bits < least_row_bits:
        raise Unsupported(f"this shape of {op.mnemonic} has no semantics")
    a_layout = fragments.factor(rows, depth // 2 if is_sparse else depth, left.bits)
    b_layout = fragments.factor(_COLUMNS, depth, right.bits)
    c_layout = fragments.accumulator(rows, _COLUMNS, result.bits)
    a = matrices.gather(_factor_words(op, "src0", a_layout), a_layout, left.element)
    b = matrices.gather(_factor_words(op, "src1", b_layout), b_layout, right.element)
    c = matrices.gather(fragments.addend(op, fragments.words_of(c_layout)), c_layout, result)
    if is_sparse:
        selector = op.number("src6" if is_scaled else "src4")
        a = fragments.expanded(a, op.read("src3"), selector, depth, left.bits)
    if is_scaled:
        a, b = _scaled(op, a, b, is_sparse)
    negated = like(op.marked("src0", "neg") != op.marked("src1", "neg"), TRUE.type)
    how = how or fragments.summation(op.generation, left.bits, result, is_sparse)
    product = matrices.product(a, b, c, result, how, negated=negated)
    op.write_words(fragments.spread(product, c_layout, result))


def _scaled(op: Operation, a: Matrix, b: Matrix, is_sparse: bool) -> tuple[Matrix, Matrix]:
    """The last source picks, for A and then for B, the first byte of the scales and their lanes in a quad."""
    type = op.choice({"E8": E8M0, "UE4M3": E4M3})
    count = op.choice({"4X": 4}, default=2 if op.mnemonic == "OMMA" else 1)
    picks = op.read("src5")

    def scale(given: Matrix, rows: int, word: Value, byte: Value, lane: Value) -> Matrix:
        word = lanes.shuffle(word, lanes.lane_id() + lane) >> 8 * byte
        if type is E4M3:
            word &= 0x7F7F7F7F
        return matrices.scale(given, matrices.gather([word], _scales(rows, count), type))

    a_scales = op.words("src3", 2 if is_sparse else 1)[-1]
    return (
        scale(a, 16, a_scales, picks.field(0, 2), 2 * picks.field(2, 1)),
        scale(b, _COLUMNS, op.read("src4"), picks.field(3, 2), picks.field(5, 2)),
    )


@cache
def _scales(rows: int, count: int) -> Layout:
    return matrices.layout(rows, count, lambda row, column: (row % QUADS * QUAD + row // QUADS, 8 * column))


@meaning("HMMA")
def multiply_halves(op: Operation) -> None:
    if op.has("884"):
        _multiply_in_quad_pairs(op)
        return
    type = op.choice(HALVES, F16)
    factor = _Factor(type, 32 if type is TF32 else 16)
    _multiply(op, factor, factor, op.choice(RESULTS))


@meaning("QMMA OMMA")
def multiply_small_floats(op: Operation) -> None:
    bits = 8 if op.mnemonic == "QMMA" else 4
    left, right = (_Factor(op.choice(SMALL_FLOATS), bits) for _ in range(2))
    _multiply(op, left, right, op.choice(RESULTS))


@meaning("IMMA")
def multiply_integers(op: Operation) -> None:
    left, right = op.choice(INTEGERS), op.choice(INTEGERS)
    _multiply(op, _Factor(left, left.bits), _Factor(right, right.bits), I32, Sum(saturates=op.has("SAT")))


@meaning("DMMA")
def multiply_doubles(op: Operation) -> None:
    rows, depth = op.choice(_SHAPES)

    def gather(slot: str, layout: Layout) -> Matrix:
        count = fragments.words_of(layout) + 1
        words = fragments.addend(op, count) if slot == "src2" else op.words(slot, count)
        doubles = [join(*pair).view(F64) for pair in zip(words[::2], words[1::2], strict=True)]
        if op.marked(slot, "abs"):
            doubles = [abs(each) for each in doubles]
        if op.marked(slot, "neg"):
            doubles = [-each for each in doubles]
        return matrices.gather([word for each in doubles for word in (each.low, each.high)], layout, F64)

    sums = fragments.accumulator(rows, _COLUMNS, 64)
    a = gather("src0", fragments.factor(rows, depth, 64))
    b = gather("src1", fragments.factor(_COLUMNS, depth, 64))
    effects.approximate()
    how = Sum(rounding=op.choice(ROUNDINGS, Rounding.NEAREST))
    product = matrices.product(a, b, gather("src2", sums), F64, how)
    op.write_words(fragments.spread(product, sums, F64))


@meaning("BMMA")
def multiply_bits(op: Operation) -> None:
    """It counts where both bits are set, or with `.XOR` where they differ."""
    op.word("POPC")
    rows, depth = op.choice(_SHAPES)
    layouts = fragments.factor(rows, depth, 1), fragments.factor(_COLUMNS, depth, 1)
    sums = fragments.accumulator(rows, _COLUMNS, 32)
    total = matrices.gather(fragments.addend(op, fragments.words_of(sums)), sums, I32)
    for flips in op.choice({"AND": [(0, 0)], "XOR": [(0, -1), (-1, 0)]}):
        a, b = (
            matrices.gather([word ^ flip for word in _factor_words(op, slot, layout)], layout, U1)
            for slot, layout, flip in zip(("src0", "src1"), layouts, flips, strict=True)
        )
        total = matrices.product(a, b, total, I32, Sum())
    op.write_words(fragments.spread(total, sums, I32))


def _multiply_in_quad_pairs(op: Operation) -> None:
    """Quad n of the lower 16 lanes and quad n of the upper 16 compute one 8x8x4 product together.

    One step computes two registers of it.
    """
    result = op.choice(RESULTS)
    if op.choice(RESULTS) is not result:
        raise Unsupported("an HMMA.884 that adds halves and gives singles has no semantics")
    steps = result.bits // 8
    step = op.choice({f"STEP{n}": n for n in range(steps)})
    a_layout = _pair_factor(op.mark("src0", {"ROW": False, "COL": True}, False))
    a = matrices.gather(op.words("src0", 2), a_layout, F16)
    b_layout = _pair_factor(op.mark("src1", {"COL": False, "ROW": True}, False))
    b = matrices.gather(op.words("src1", 2), b_layout, F16)
    sums = _pair_accumulator(result.bits)
    c = matrices.gather(op.words("src2", 2) * steps, sums, result)
    product = matrices.product(a, b, c, result, fragments.summation(op.generation, 16, result), batches=4)
    op.write_words(fragments.spread(product, sums, result)[2 * step : 2 * step + 2])


def _pair_lane(row: int) -> int:
    """The first lane of the quad that has this row of the four stacked matrices."""
    return row // 8 * QUAD + row // 4 % 2 * 16


@cache
def _pair_factor(is_transposed: bool) -> Layout:
    def place(row: int, column: int) -> tuple[int, int]:
        lane, index = (column, row % 4) if is_transposed else (row % 4, column)
        return _pair_lane(row) + lane, 16 * index

    return matrices.layout(32, 4, place)


@cache
def _pair_accumulator(bits: int) -> Layout:
    def place(row: int, column: int) -> tuple[int, int]:
        if bits == 16:
            return _pair_lane(row) + row % 4, 16 * column
        return _pair_lane(row) + (row & 1 | column & 2), 32 * (column & 5 | row & 2)

    return matrices.layout(32, 8, place)


class _Tile(NamedTuple):
    """What one matrix of a load or store is: rows of 16 bytes, each at the address of one lane."""

    type: Type
    rows: int = 8
    is_transposed: bool = False

    @property
    def columns(self) -> int:
        """Elements under a byte are packed at the start of their row, and get a byte each in registers."""
        return 128 // max(self.type.bits, 8)

    @cache  # noqa: B019 (a tile is a plain value)
    def in_rows(self, count: int) -> Layout:
        return matrices.layout(self.rows * count, self.columns, lambda row, at: (row, at * self.type.bits))

    @cache  # noqa: B019
    def in_fragments(self, count: int) -> Layout:
        bits = max(self.type.bits, 8)

        def place(row: int, column: int) -> tuple[int, int]:
            index, row = divmod(row, self.rows)
            start = index * self.rows * 4
            if not self.is_transposed:
                part, bit = divmod(column * bits, 32)
                return row % QUADS * QUAD + part, start + row // QUADS * 32 + bit
            share = self.rows // QUAD
            part, within = divmod(row, share)
            return column % QUADS * QUAD + part, start + (column // QUADS * share + within) * bits

        return matrices.layout(self.rows * count, self.columns, place)


def _tile(op: Operation) -> _Tile:
    type = op.choice({"16": U16, "8": U8, "U4x16P64TO8": U4, "U6x16P32TO8": _U6})
    if type is U16:
        return _Tile(type, is_transposed=op.word("M88 MT88") == "MT88")
    return op.choice({"M816": _Tile(type), "MT168": _Tile(type, 8, True), "MT1616": _Tile(type, 16, True)})


def _rearranged(words: Sequence[Value], old: Layout, new: Layout, type: Type) -> list[Value]:
    return matrices.spread(matrices.gather(words, old, type), new, type)


def _count(op: Operation, tile: _Tile) -> int:
    return op.choice({str(count): count for count in (2, 4) if count * tile.rows <= 32}, 1)


@meaning("LDSM")
def load_matrices(op: Operation) -> None:
    tile = _tile(op)
    count = _count(op, tile)
    with effects.when(lanes.lane_id() < count * tile.rows):
        rows = effects.load(Space.SHARED, op.address(), 16)
    op.write_words(_rearranged(rows, tile.in_rows(count), tile.in_fragments(count), tile.type))


@meaning("STSM")
def store_matrices(op: Operation) -> None:
    tile = _tile(op)
    count = _count(op, tile)
    layout = tile.in_fragments(count)
    rows = _rearranged(op.words("src0", fragments.words_of(layout)), layout, tile.in_rows(count), tile.type)
    with effects.when(lanes.lane_id() < count * tile.rows):
        effects.store(Space.SHARED, op.address(), rows, 16)


@meaning("MOVM")
def transpose(op: Operation) -> None:
    op.word("16")
    op.word("MT88")
    plain, transposed = _Tile(U16), _Tile(U16, is_transposed=True)
    op.write_words(_rearranged([op.read("src0")], plain.in_fragments(1), transposed.in_fragments(1), U16))
