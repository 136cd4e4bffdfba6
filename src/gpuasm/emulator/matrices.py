"""Matrix products. An instruction gathers its factors, multiplies them, and spreads the result.

    a, b = gather(a_words, a_layout, F16), gather(b_words, b_layout, F16)
    c = gather(c_words, c_layout, F32)
    words = spread(product(a, b, c, F32, Sum(block=8, kept_bits=24, truncates=True)), c_layout, F32)

Both factors have the index that is summed over along their rows: A is M by K, and B is N by K. All lanes of
the warp take part, whether they are on or not.
"""

from array import array
from collections.abc import Callable, Sequence
from typing import NamedTuple

from gpuasm.emulator import _machine, effects
from gpuasm.emulator.floats import Rounding
from gpuasm.emulator.values import F64, FALSE, TF32, U32, Type, Value, constant

U1, U2 = Type("u1", 1, "unsigned"), Type("u2", 2, "unsigned")
U4, I4 = Type("u4", 4, "unsigned"), Type("i4", 4, "signed")
U8, I8 = Type("u8", 8, "unsigned"), Type("i8", 8, "signed")
U16 = Type("u16", 16, "unsigned")
#: A power of two with a bias of 127, by which a block of elements is scaled.
E8M0 = Type("e8m0", 8, "float", 0, "nan")

#: As `Element::Kind` numbers them.
KINDS = ("unsigned", "signed", "ieee", "nan", "none", "fnuz", "power")


class Matrix(NamedTuple):
    """A matrix that lasts until the end of its instruction. `select` can pick one by its number."""

    number: Value | int


class Layout(NamedTuple):
    """Where the elements of a matrix are among the registers of a warp."""

    rows: int
    columns: int
    number: int
    #: The first bit of the element that lies highest.
    highest: int


class Sum(NamedTuple):
    """How products are added up. By default it is exact for integers, and one `fma` after another for floats.

    With a `block`, that many exact products and the sum so far are added in one step. Each term is first
    truncated to `kept_bits` below the largest exponent among them, where a product's exponent is the sum of
    its factors'. The total is then rounded, to nearest unless it `truncates`. At most 45 bits can be kept.
    """

    block: Value | int = 0
    kept_bits: int = 45
    truncates: Value | bool = False
    #: The bits after the point that the rounding keeps, if they are fewer than the result has.
    fraction: int = F64.fraction
    #: Whether a sum of integers is clamped at the end. If not, it wraps.
    saturates: Value | bool = False
    #: Of each `fma`, where there are no blocks.
    rounding: Rounding = Rounding.NEAREST


def layout(rows: int, columns: int, place: Callable[[int, int], tuple[int, int]]) -> Layout:
    """`place(row, column)` gives an element's lane, and its first bit among that lane's words.

    A layout is never freed, so make each one once.
    """
    places = [place(row, column) for row in range(rows) for column in range(columns)]
    table = array("I", [lane | bit << 8 for lane, bit in places])
    return Layout(rows, columns, _machine.add_layout(table.tolist()), max(table) >> 8)


#: A single element, at the start of the first lane's word.
ONE = layout(1, 1, lambda row, column: (0, 0))


def element(type: Type, shift: int = 0) -> Value:
    """A format as a word, so that one can be chosen at run time. Its bits start `shift` above its place."""
    kind: str = type.specials if type.kind == "float" else type.kind
    if type is E8M0:
        kind = "power"
    if type is TF32:
        shift += 32 - TF32.bits
    return constant(type.bits | type.fraction << 8 | KINDS.index(kind) << 16 | shift << 24)


def gather(words: Sequence[Value], layout: Layout, type: Type | Value) -> Matrix:
    """The matrix that these registers hold. `type` may be an `element`."""
    if layout.highest >= 32 * len(words):
        raise TypeError(f"the layout needs more than {len(words)} words")
    matrix = fresh()
    effects.call("gather", [*_placed(matrix, layout, type), len(words), 0, 0], words)
    return matrix


def spread(matrix: Matrix, layout: Layout, type: Type, nan: int | None = None) -> list[Value]:
    """The words that hold a product, with zeros where no element is. `nan` has the bits of a NaN."""
    if nan is None:
        nan = type.quiet_nan
    count = -(-(layout.highest + type.bits) // 32)
    arguments = [*_placed(matrix, layout, type), count, nan & U32.mask, nan >> 32]
    return effects.call("spread", arguments, results=count)


def expand(packed: Matrix, positions: Matrix, group: Value | int = 4) -> Matrix:
    """The dense form of a sparse matrix, which holds half of each `group` of neighbours in a row.

    Each position tells where in its group an element belongs. If there are half as many positions as
    elements, they and the groups count in pairs.
    """
    dense = fresh()
    effects.call("expand", [dense.number, packed.number, positions.number, group])
    return dense


def scale(given: Matrix, factors: Matrix) -> Matrix:
    """Cuts each row into as many equal parts as `factors` has columns, and multiplies each by its own.

    A single factor scales the whole.
    """
    scaled = fresh()
    effects.call("scale_rows", [scaled.number, given.number, factors.number])
    return scaled


def stack(upper: Matrix, lower: Matrix) -> Matrix:
    both = fresh()
    effects.call("stack", [both.number, upper.number, lower.number])
    return both


def product(
    a: Matrix, b: Matrix, c: Matrix, type: Type | Value, how: Sum, *, batches: int = 1, negated: Value = FALSE
) -> Matrix:
    """`c` plus `a` times the transpose of `b`, or minus that where floats are `negated`.

    With `batches`, each of the matrices is that many separate ones, one below the other.
    """
    result = fresh()
    matrices = [result.number, a.number, b.number, c.number]
    rule = [how.block, how.kept_bits, how.fraction, how.truncates, how.saturates, how.rounding]
    effects.call("matrix_product", [*matrices, _format(type), batches, negated, *rule])
    return result


def fresh() -> Matrix:
    """Names the result of the next effect. The interpreter keeps number 0 for itself."""
    return Matrix(effects.count() + 1)


def _placed(matrix: Matrix, layout: Layout, type: Type | Value) -> list[Value | int]:
    return [matrix.number, layout.rows, layout.columns, layout.number, _format(type)]


def _format(type: Type | Value) -> Value:
    return type if isinstance(type, Value) else element(type)
