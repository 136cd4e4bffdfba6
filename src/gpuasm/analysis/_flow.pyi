"""The native part of the analyses: work that is done for every instruction."""

from collections.abc import Mapping, Sequence

from gpuasm.isa._engine import Engine

class Lexicon:
    """Numbers the distinct instructions that it is shown, from 0, and finds their registers as masks.

    `files` gives each register file's first bit and size, as `Layout.ranges` does. `names` gives the bits for
    a word, such as `vcc`, in an operand that holds no numbered register. Instructions that differ only in
    `ignored` bits share the number of the first.
    """

    def __init__(
        self,
        engine: Engine,
        files: Mapping[str, tuple[int, int]],
        names: Mapping[str, Sequence[int]] = ...,
        ignored: int = 0,
    ) -> None: ...
    def split(self, code: bytes | memoryview, address: int = 0) -> tuple[bytes, bytes, list[tuple[int, int]]]:
        """For n items: n + 1 uint32 offsets, n uint32 numbers, and each branch's (index, target address)."""
    def entries(self, first: int = 0) -> list[tuple[int, bytes, int, int]]:
        """From number `first` on: the form (-1 for data), the bytes, and the registers read and written.

        These are the registers under each `Operand` that has an access, and those of each `Access`.
        """
    def operands(self, number: int) -> list[tuple[str, str, int]]:
        """The role (empty for an `Access`), access and registers of each of those."""
