"""What a vendor tells about the way its instructions are written, so that all else here serves both."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from gpuasm.isa.codec import Codec

if TYPE_CHECKING:
    from gpuasm.isa.instruction import Control
    from gpuasm.isa.operands import Operand


class Piece(NamedTuple):
    """A guard, mnemonic, modifier or operand, and where it starts in the text. Only operands have a role."""

    text: str
    start: int
    role: str = ""

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class Line(NamedTuple):
    """The vendor's text of a valid instruction, taken apart. An absent guard is empty."""

    text: str
    guard: Piece
    name: Piece
    modifiers: tuple[Piece, ...]
    operands: tuple[Piece, ...]


def is_unnamed(text: str) -> bool:
    """Whether it holds what a vendor's tool prints for a value that has no name."""
    return "???" in text or "INVALID" in text or "invalid" in text or "/*" in text


class Notation(Protocol):
    """Each vendor's `notation` module is one."""

    #: The scheduling fields of every instruction, by name, as masks.
    SCHEDULING: dict[str, int]
    #: Whether modifiers are part of the first word, as in `LDG.E.64`, and not after the operands.
    DOTTED: bool
    #: Whether the field of a register or number holds nothing else, but for all ones as the zero register.
    PLAIN_NUMBERS: bool
    #: Where the value of an ignored bit comes from, if the table does not say.
    ORIGIN: str

    def split(self, codec: Codec, code: bytes, text: str) -> Line:
        """`text` is that of `code`, at any address."""

    def key(self, text: str, classes: Sequence[str], traits: Sequence[str]) -> str:
        """The key of an instruction with these operand classes, unless another form has a claim to it."""

    def operand_class(self, operand: Piece) -> str:
        """How a signature and a key spell this operand."""

    def form_class(self, operand: Piece) -> str:
        """As `operand_class`, less what may differ between two instructions of one form."""

    def undecorate(self, operand: str) -> tuple[str, tuple[str, ...]]:
        """An operand's core, and the names of what decorates it: `-|v1|` is `v1` with neg and abs."""

    def part_name(self, operand: Piece, start: int, end: int) -> str:
        """A word for the register or number between two places of the line, in an operand with several."""

    def opcode(self, traits: Sequence[str], fixed: int) -> tuple[tuple[int, int], ...]:
        """The slices of a form's fixed bits that are its opcode."""

    def operands(self, codec: Codec, code: bytes, address: int) -> tuple["Operand", ...]: ...

    def spell_number(self, number: float) -> str: ...

    def spell_target(self, target: int, end: int) -> str:
        """The operand that branches to `target` from an instruction that ends at `end`."""

    def control(self, word: int) -> "Control | None": ...

    def with_control(self, word: int, control: "Control") -> int:
        """Raises `RangeError` for a value that its field cannot hold."""
