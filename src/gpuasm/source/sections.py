"""What assembling produces: sections, symbols, and the references that are left for a linker."""

from array import array
from typing import Literal, NamedTuple

from gpuasm.source import _reader
from gpuasm.source.statement import Place

Strings = _reader.Strings
SymbolTable = _reader.SymbolTable
SymbolKind = Literal["label", "constant", "undefined"]


def signed(value: int) -> int:
    """`value` as the reader's 64-bit arithmetic holds it."""
    return (value + (1 << 63)) % (1 << 64) - (1 << 63)


class Instructions(NamedTuple):
    """A section's instruction lines, in order, as parallel arrays. Data and padding are not among them."""

    offsets: "array[int]"
    #: 1 where the line had a scheduling prefix.
    prefixed: bytes
    #: Each is a `Place`, for `Assembler.diagnostic`.
    places: "array[int]"


class SourceLine(NamedTuple):
    """The line that made some bytes of code: an instruction, or data such as one value of a `.long`."""

    section: int
    #: Names the line in every reading of the source. Instructions count up from 0, and data down from -1.
    ordinal: int
    #: Where its bytes start in the section.
    offset: int
    place: Place


class Section:
    """A run of code and data. `Assembler.add_section` makes one; names need not be unique."""

    __slots__ = ("_reader", "address", "index", "name")

    def __init__(self, reader: _reader.Reader, name: str, has_bytes: bool) -> None:
        self._reader, self.name = reader, name
        self.index = reader.add_section(has_bytes)
        #: Set by `place_at`.
        self.address: int | None = None

    @property
    def size(self) -> int:
        return self._reader.section_size(self.index)

    @property
    def alignment(self) -> int:
        """The largest that a directive asked for; 1 if none did."""
        return self._reader.section_alignment(self.index)

    @property
    def data(self) -> bytes:
        """A copy of the contents, which are final after `Assembler.resolve`."""
        return self.read(0, self.size)

    def read(self, offset: int, size: int) -> bytes:
        return self._reader.section_bytes(self.index, offset, size)

    def pad_with(self, pattern: bytes) -> None:
        """Makes this a section of code, which alignment fills with `pattern` unless it names a fill value.

        Zeros come first, up to a multiple of the pattern's size.
        """
        self._reader.set_padding(self.index, pattern)

    def join(self, group: int) -> None:
        """The sections of a group, which is any number above 0, share the lines of `Assembler.learn`."""
        self._reader.set_group(self.index, group)

    def place_at(self, address: int, *, apart: bool = False) -> None:
        """Makes the section's labels plain numbers. Until then only their differences are.

        Numeric branch targets are read against the address that the section has when their line is read.
        A section that is `apart` may be loaded anywhere, so no branch can leave it.
        """
        self.address = address
        self._reader.set_address(self.index, signed(address), apart)

    def patch(self, offset: int, data: bytes) -> None:
        self._reader.patch(self.index, offset, data)

    def symbol_table(self) -> SymbolTable:
        """Makes this a section of `.symbol` lines."""
        return self._reader.symbol_table(self.index)

    def instructions(self) -> Instructions:
        offsets, prefixed, places = self._reader.instructions(self.index)
        return Instructions(array("I", offsets), prefixed, array("Q", places))

    def prefixed(self) -> bytes:
        """That part of `instructions` alone."""
        return self._reader.prefixed(self.index)

    def annotated(self) -> bytes:
        """A byte for each of `instructions`: 0 where the line left hidden fields to their defaults.

        A line gives them by name, as in `{desc=UR6}`, or by the encoding comment of a pasted listing.
        """
        return self._reader.annotated(self.index)

    def line_at(self, offset: int) -> SourceLine | None:
        """The line that holds this byte of code. What was inserted counts to the line before it."""
        found = self._reader.line_at(self.index, offset)
        if found is None:
            return None
        ordinal, start, place = found
        return SourceLine(self.index, ordinal, start, Place(place))


class Symbol(NamedTuple):
    """A label is `value` bytes into `section`. So is a symbol that was assigned a label plus a number."""

    name: str
    kind: SymbolKind
    section: Section | None
    value: int
    #: For an assigned symbol, the label or undefined symbol that it is based on; else "".
    base: str
    #: Where it was defined, or else first used.
    place: Place


class Value(NamedTuple):
    """`symbol@specifier - minus + addend`, where absent parts are "". With only `addend`, it is a number."""

    addend: int
    symbol: str = ""
    minus: str = ""
    specifier: str = ""


class Fixup(NamedTuple):
    """A field that is left zero, because its value is no number."""

    section: Section
    #: Of the instruction or the datum.
    offset: int
    #: The field's first slice, in bits from `offset`.
    start: int
    width: int
    kind: Literal["data", "operand", "target"]
    value: Value
    #: Whether the expression is a symbol or a sum that holds one, and not a difference.
    is_sum: bool
    place: Place


class LabelUse(NamedTuple):
    """A field that holds the address of the label `name`, or a distance to it. Sections are indices."""

    section: int
    name: str
    #: The section of the label, and that which a distance counts from.
    target: int
    origin: int | None
    specifier: str
    place: Place
