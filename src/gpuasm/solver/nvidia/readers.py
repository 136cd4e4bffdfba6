"""Finds the field behind a printed number, from how the number moves when single bits flip."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import NamedTuple

from gpuasm.isa.grammar import Field
from gpuasm.solver.nvidia.layout import WORD_BYTES
from gpuasm.solver.nvidia.lexer import ZERO_REGISTER, Scalar, float_value

#: The indices that a file's zero register may have. The first is for fields too narrow for the second.
_ZERO_INDICES = {"R": (255,), "UR": (63, 255), "P": (7,), "UP": (7,)}
#: Each float's width, and that of its exponent.
_FLOAT_FORMATS = ((32, 8), (32, 11), (16, 5), (16, 8), (16, 6))
#: A number that this few bits move, but not in step, is a name looked up in a table.
_LOOKUP_BITS = 5
#: A narrower number is not tried as a mask.
_MASK_BITS = 8


@dataclass(frozen=True)
class Reader:
    """How a word gives a printed number. `kind` is a register file, "hex", "float" or "raw"."""

    kind: str
    field: Field
    #: The index that prints as the zero register.
    zero: int | None = None
    exponent: int = 0
    relative: bool = False
    #: The number itself, if the field is empty.
    constant: Scalar = 0

    @cached_property
    def mask(self) -> int:
        return self.field.mask

    @cached_property
    def read(self) -> Callable[[int, int], Scalar]:
        """The number, from a word and its address."""
        field, zero, width = self.field, self.zero, self.field.width
        if not width:
            return lambda word, address: self.constant
        if self.exponent:
            return lambda word, address: _float(field.raw(word), width, self.exponent)
        if field == Field(field.slices[:1]) and not self.relative:
            start, ones = field.slices[0][0], (1 << width) - 1

            def read_plain(word: int, address: int) -> int:
                raw = word >> start & ones
                return ZERO_REGISTER if raw == zero else raw

            return read_plain

        def read(word: int, address: int) -> int:
            number = _number(field, word)
            if self.relative:
                return number + address + WORD_BYTES
            return ZERO_REGISTER if number == zero else number

        return read

    @cached_property
    def defaults(self) -> tuple[int, ...]:
        """The field's values, in place, that syntax tends to leave out: the zero register, 0, all ones."""
        if self.kind == "hex":
            return 0, self.mask
        if self.kind == "float":
            return (0,)
        if self.zero is None or not self.mask:
            return ()
        raw, rest = divmod(self.zero - self.field.bias, self.field.scale)
        return (self.field.place(raw),) if not rest and 0 <= raw < 1 << self.field.width else ()

    @cached_property
    def specials(self) -> tuple[int, ...]:
        """The defaults, then the powers of two: the values that a spelling may single out."""
        if self.kind != "hex" or self.relative or self.field.width <= _LOOKUP_BITS:
            return self.defaults
        return self.defaults + tuple(self.field.place(1 << bit) for bit in range(self.field.width))

    @cached_property
    def masks(self) -> tuple[int, ...]:
        """Runs of low ones, such as 0xff: the default of an operand that selects bits."""
        if self.kind != "hex" or self.relative or self.field.width < _MASK_BITS:
            return ()
        return tuple(self.field.place((1 << bits) - 1) for bits in range(_MASK_BITS // 2, self.field.width))


class Flip(NamedTuple):
    """A number as it printed with one bit flipped. `alone` says that nothing else in the line changed."""

    bit: int
    address: int
    number: Scalar
    alone: bool


def fit(
    kind: str, word: int, address: int, number: Scalar, flips: Sequence[Flip], masked: set[int]
) -> Reader:
    """The reader of `number`. Flipping a `masked` bit changed the line too much to follow the number."""
    if kind == "float":
        found = _fit_float(word, number, flips)
    else:
        found = _fit_integer(kind, word, address, int(number), flips, masked)
    return shared(found or Reader(kind, Field(()), constant=number))


@cache
def shared(reader: Reader) -> Reader:
    """One object for all equal readers, so that what they compute is computed once."""
    return reader


def _fit_integer(
    kind: str, word: int, address: int, number: int, flips: Sequence[Flip], masked: set[int]
) -> Reader | None:
    # Each flipped word lies at another address. A relative number mostly moves with it, and others stay.
    staying = sum(flip.number == number for flip in flips)
    moving = sum(flip.number == number - address + flip.address for flip in flips)
    relative = moving > staying

    def plain(printed: Scalar, at: int, zero: int | None) -> int:
        if relative:
            return int(printed) - at - WORD_BYTES
        return zero if zero and printed == ZERO_REGISTER else int(printed)

    found = None
    for zero in _ZERO_INDICES.get(kind, (None,)):
        value = plain(number, address, zero)
        moves = [flip._replace(number=plain(flip.number, flip.address, zero) - value) for flip in flips]
        if field := _fit_field(word, value, [move for move in moves if move.number], masked, zero):
            found = Reader(kind, field, zero, relative=relative)
            if zero is None or (1 << field.width) * abs(field.scale) <= zero + 1:
                break
    return found


def _fit_field(word: int, value: int, moves: list[Flip], masked: set[int], zero: int | None) -> Field | None:
    """The field that reads as `value`. The `number` of each move is how far its flip moved that value."""
    weights = {move.bit: int(move.number) * (-1 if word >> move.bit & 1 else 1) for move in moves}
    alone = {move.bit for move in moves if move.alone}
    chains = [_chain(bit, weights, alone, masked) for bit in weights]
    chain = max(chains, key=lambda bits: (len(alone.intersection(bits)), len(bits)), default=None)
    if not chain or (alone - set(chain) and len(alone) <= _LOOKUP_BITS):
        return None
    scale = weights[chain[0]]
    signed = len(chain) > 1 and weights[chain[-1]] * scale < 0
    fields = []
    for bits, step in _extensions(chain, scale, masked, signed):
        field = Field(slices_of(bits), signed, step)
        fields.append(Field(field.slices, signed, step, value - _number(field, word)))

    def oddity(field: Field) -> tuple[bool, bool]:
        """A usual field starts at 0, and a usual register field ends at the zero register."""
        lowest = field.bias + min(0, field.scale * ((1 << field.width) - 1))
        return lowest != 0, zero is not None and 1 << field.width != zero + 1

    return min(fields, key=oddity)


def _chain(first: int, weights: dict[int, int], alone: set[int], masked: set[int]) -> list[int]:
    """Bits from `first` whose weights double. A masked bit may fill a gap, and a negative weight ends it."""
    bits = [first]
    weight = weights[first]
    while True:
        weight *= 2
        following = [bit for bit, moved in weights.items() if abs(moved) == abs(weight)]
        if following:
            bits.append(max(following, key=lambda bit: (bit == bits[-1] + 1, bit in alone)))
            if weights[bits[-1]] != weight:
                return bits
        elif bits[-1] + 1 in masked and 2 * abs(weight) in map(abs, weights.values()):
            bits.append(bits[-1] + 1)
        else:
            return bits


def _extensions(
    chain: list[int], scale: int, masked: set[int], signed: bool
) -> Iterator[tuple[list[int], int]]:
    """The chain, and the chain with a masked neighbour at either end, each with its scale."""
    below = [[], [chain[0] - 1]] if chain[0] - 1 in masked and scale % 2 == 0 else [[]]
    above = [[], [chain[-1] + 1]] if chain[-1] + 1 in masked and not signed else [[]]
    for low, high in product(below, above):
        yield low + chain + high, scale // 2 if low else scale


def _fit_float(word: int, number: Scalar, flips: Sequence[Flip]) -> Reader | None:
    moved = [flip for flip in flips if flip.alone and flip.number != number]
    if not moved:
        return None
    end = max(flip.bit for flip in moved) + 1
    formats = [
        *_FLOAT_FORMATS,
        *((len(moved), exponent) for exponent in (8, 11, 5) if exponent < len(moved) - 1),
    ]
    for top in sorted({end} | {flip.bit + 1 for flip in moved if flip.bit % 16 == 15}):
        for width, exponent in formats:
            if top < width:
                continue
            reader = Reader("float", Field(((top - width, width),)), exponent=exponent)
            inside = [flip for flip in flips if reader.mask >> flip.bit & 1]
            if reader.read(word, 0) != number:
                continue
            if all(reader.read(word ^ 1 << flip.bit, 0) == flip.number for flip in inside):
                return reader
    return None


def slices_of(bits: list[int]) -> tuple[tuple[int, int], ...]:
    """The start and the width of each run of neighbouring bits."""
    slices: list[tuple[int, int]] = []
    for bit in bits:
        if slices and sum(slices[-1]) == bit:
            slices[-1] = slices[-1][0], slices[-1][1] + 1
        else:
            slices.append((bit, 1))
    return tuple(slices)


def _number(field: Field, word: int) -> int:
    raw = field.raw(word)
    if field.signed:
        width = field.width
        raw -= (raw >> width - 1) << width
    return raw * field.scale + field.bias


def _float(raw: int, width: int, exponent_bits: int) -> Scalar:
    mantissa_bits, top = width - 1 - exponent_bits, (1 << exponent_bits) - 1
    negative = raw >> width - 1
    exponent, mantissa = raw >> mantissa_bits & top, raw & (1 << mantissa_bits) - 1
    if exponent == top:
        sign = "-" if negative else "+"
        if not mantissa:
            return f"{sign}INF"
        is_quiet = mantissa >> (mantissa_bits - 1)
        return f"{sign}QNAN" if is_quiet else f"{sign}SNAN"
    if exponent:
        mantissa |= 1 << mantissa_bits
    magnitude = math.ldexp(mantissa, max(exponent, 1) - (top >> 1) - mantissa_bits)
    return float_value(-magnitude if negative else magnitude)
