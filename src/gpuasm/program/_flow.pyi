"""The native part of the analyses: work that is done for every instruction."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from gpuasm.isa._engine import Engine

class _Operation(Protocol):
    """The registers that the instructions of a form use without naming them."""

    @property
    def read(self) -> int: ...
    @property
    def written(self) -> int: ...
    @property
    def read_with(self) -> Sequence[tuple[str, int]]:
        """What an instruction also reads if its text holds a string."""

class Word:
    """An instruction, apart from its place. Its registers are masks, and include those of its operation."""

    @property
    def form(self) -> int:
        """-1 for data."""
    @property
    def operation(self) -> Any:
        """What `describe` gave for the form."""
    @property
    def read(self) -> int: ...
    @property
    def written(self) -> int: ...
    @property
    def touched(self) -> int:
        """Read or written."""
    @property
    def text(self) -> str:
        """As at address 0; empty for data."""
    @property
    def immediate(self) -> int:
        """The lowest 16 bits."""
    def operand(self, *roles: str) -> int:
        """The registers of the operands with these roles."""

class Lexicon:
    """Numbers the distinct instructions that it is shown, from 0, and finds the registers of their operands.

    `files` gives each register file's first bit and size, as `Layout.ranges` does. `names` gives the bits for
    a word, such as `vcc`, in an operand that holds no numbered register. `describe` is asked once a form.
    """

    def __init__(
        self,
        engine: Engine,
        files: Mapping[str, tuple[int, int]],
        names: Mapping[str, Sequence[int]],
        describe: Callable[[int], _Operation],
    ) -> None: ...
    def split(self, code: bytes, address: int = 0) -> tuple[bytes, bytes, bytes, list[tuple[int, int]]]:
        """For n items: n + 1 uint32 offsets, n uint32 numbers, n int32 forms, and each branch's index and
        target address."""
    def words(self, first: int = 0) -> list[Word]:
        """Those from number `first` on."""
