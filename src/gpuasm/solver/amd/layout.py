"""The words in which an encoding format is declared."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from gpuasm.isa.fields import each_bit
from gpuasm.isa.grammar import Field


class Pattern(NamedTuple):
    """The words with `word & mask == value`."""

    mask: int = 0
    value: int = 0

    def __or__(self, other: "Pattern") -> "Pattern":
        return Pattern(self.mask | other.mask, self.value | other.value)

    def holds(self, word: int | None) -> bool:
        return word is not None and word & self.mask == self.value

    def put(self, word: int) -> int:
        return word & ~self.mask | self.value


ANY = Pattern()


def fixed(start: int, width: int, value: int) -> Pattern:
    return Pattern(ones(start, width), value << start)


def holding(field: Field, raw: int) -> Pattern:
    return Pattern(field.mask, field.place(raw))


def ones(start: int, width: int = 1) -> int:
    return (1 << width) - 1 << start


def each_value(mask: int) -> list[int]:
    """Every word that has no bits outside `mask`, in rising order."""
    return sorted(map(sum, product(*((0, bit) for bit in each_bit(mask)))))


def joined(bits: Iterable[int], *, signed: bool = False, scale: int = 1) -> Field:
    """The field of single-bit masks, least significant first."""
    slices: list[tuple[int, int]] = []
    for start in (bit.bit_length() - 1 for bit in bits):
        if slices and sum(slices[-1]) == start:
            slices[-1] = (slices[-1][0], slices[-1][1] + 1)
        else:
            slices.append((start, 1))
    return Field(tuple(slices), signed, scale)


def runs(values: Iterable[int]) -> tuple[tuple[int, int], ...]:
    """The values as inclusive ranges."""
    ranges: list[tuple[int, int]] = []
    for value in sorted(values):
        if ranges and ranges[-1][1] + 1 == value:
            ranges[-1] = (ranges[-1][0], value)
        else:
            ranges.append((value, value))
    return tuple(ranges)


@dataclass(frozen=True, slots=True)
class Slot:
    """A field that an opcode may use for an operand. Probing tells whether it does, and for what.

    `sample` is the register or number that it holds while the rest is probed. The samples of a format keep
    clear of each other, and are aligned for any width.
    """

    role: str
    field: Field
    sample: int
    immediate: bool = False
    #: The bit that chooses between vector registers and the scalar space, as it is for a vector register.
    vector: Pattern = ANY
    #: Bits on which the width may depend, or whether the operand is `off`.
    shape: int = 0
    #: Further fields, where the operand is a list of registers that need not be adjacent.
    more: tuple[Field, ...] = ()
    #: A bit whose complement is the lowest bit of the register's number.
    parity: int = 0

    @property
    def not_vector(self) -> Pattern:
        return Pattern(self.vector.mask, self.vector.mask ^ self.vector.value)

    def scalar(self, code: int) -> Pattern:
        """The slot with a code of the scalar space in it."""
        return holding(self.field, code // self.field.scale) | self.not_vector

    @property
    def mask(self) -> int:
        return self.field.mask | self.vector.mask | sum(field.mask for field in self.more)


@dataclass(frozen=True, slots=True)
class Format:
    """An encoding. Each bit outside the slots is probed, and turns out fixed, ignored or a modifier."""

    traits: tuple[str, ...]
    #: In bytes, without a literal.
    size: int
    pattern: Pattern
    opcode: Field
    slots: tuple[Slot, ...]
    #: The opcodes from this one up are other formats.
    limit: int | None = None
    #: Backgrounds to try, in order, for a first word that both tools accept.
    seeds: tuple[int, ...] = (0,)
    #: Each of these is a form of its own.
    variants: tuple[Pattern, ...] = (ANY,)
    #: Bits that make forms of their own, in the opcodes where they change the operands.
    switches: int = 0
    #: Where the word of DPP controls starts.
    dpp: int = 0

    @property
    def opcodes(self) -> range:
        return range(self.limit or 1 << self.opcode.width)

    @property
    def is_extended(self) -> bool:
        """Whether a marker in src0 announces a further word, of DPP or SDWA."""
        return self.traits[-1] in ("DPP16", "DPP8", "SDWA")

    @property
    def is_vector_alu(self) -> bool:
        return self.traits[0].startswith("V")
