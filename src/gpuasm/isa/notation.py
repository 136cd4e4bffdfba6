"""What a vendor tells about the way its instructions are written, so that all else here serves both."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    from gpuasm.isa._engine import Reader, Span
    from gpuasm.isa.control import Control
    from gpuasm.isa.operands import Operand

#: The value of an AMD modifier or wait counter.
Setting = bool | int | float | str | tuple[int | str, ...]
#: What the vendors' tools print for a value that has no name.
UNNAMED = "???", "INVALID", "invalid", "/*"


class Piece(NamedTuple):
    """A guard, mnemonic, modifier or operand, and where it starts in the text."""

    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class Line(NamedTuple):
    """A valid instruction, with the place of each part in its text. An absent guard is empty."""

    #: The number of its form in the table.
    form: int
    text: str
    guard: Piece
    name: Piece
    #: A SASS modifier has its dot.
    modifiers: tuple[Piece, ...]
    operands: tuple[Operand, ...]
    operand_pieces: tuple[Piece, ...]


def read_line(reader: Reader, code: bytes, address: int = 0) -> Line | None:
    """None for data."""
    places = reader.places(code, address)
    if not places:
        return None
    form, text, (name_start, name_end), modifier_places, starts = places
    guard = Piece(text[: max(0, name_start - 1)], 0)
    name = Piece(text[name_start:name_end], name_start)
    modifiers = tuple([Piece(text[start:end], start) for start, end in modifier_places])
    operands = reader.operands(code, address)
    pieces = tuple([Piece(each.text, start) for each, start in zip(operands, starts, strict=True)])
    return Line(form, text, guard, name, modifiers, operands, pieces)


def is_unnamed(text: str) -> bool:
    return any(mark in text for mark in UNNAMED)


class Notation(Hashable, Protocol):
    """Each vendor's `notation` module is one."""

    #: The scheduling fields of every instruction, by name, as masks.
    SCHEDULING: dict[str, int]
    #: Whether modifiers are part of the first word, as in `LDG.E.64`, and not after the operands.
    DOTTED: bool
    #: Whether the field of a register or number holds nothing else, but for all ones as the zero register.
    PLAIN_NUMBERS: bool
    #: Where the value of an ignored bit comes from, if the table does not say.
    ORIGIN: str

    def key(self, mnemonics: Sequence[str], classes: Sequence[str], traits: Sequence[str]) -> str:
        """The key of an instruction with these operand classes, unless another form has a claim to it."""

    def operand_class(self, operand: Operand) -> str:
        """How a signature and a key spell this operand."""

    def form_class(self, operand: Operand) -> str:
        """As `operand_class`, less what may differ between two instructions of one form."""

    def part_name(self, operand: Operand, leaf: Span | None, is_first: bool, setting: str) -> str:
        """A word for one register or number of an operand that has several.

        `leaf` is its node, if the example prints it. `setting` is its name among the settings, if any.
        """

    def opcode(self, traits: Sequence[str], fixed: int) -> tuple[tuple[int, int], ...]:
        """The slices of a form's fixed bits that are its opcode."""

    def rules(self, traits: Sequence[str]) -> list[str]:
        """A sentence for each rule across operands that the assembler holds a form to."""

    def spell_number(self, number: float) -> str: ...

    def spell_target(self, target: int, end: int) -> str:
        """The operand that branches to `target` from an instruction that ends at `end`."""

    def control(self, word: int) -> Control | None: ...

    def with_control(self, word: int, control: Control) -> int:
        """Raises `RangeError` for a value that its field cannot hold."""
