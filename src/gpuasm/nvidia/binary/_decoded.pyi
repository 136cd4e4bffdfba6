"""The native part of `decoded.py`. Registers are known by their bit in `registers.LAYOUT`."""

from collections.abc import Callable, Mapping, Sequence

from gpuasm.isa._engine import Engine

class Catalog:
    """Decodes code for one target. Threads may share it, and `decode` releases the GIL."""

    def __init__(self, engine: Engine) -> None: ...
    def decode(
        self,
        code: bytes,
        address: int,
        jumps: Mapping[int, Sequence[int]],
        describe: Callable[[str, list[str]], object],
    ) -> Decoded:
        """`describe` gives the `decoded.Traits` of each new mnemonic with its modifiers."""
    def port(self, number: int) -> tuple[int, str, bool, bool, int]:
        """Its operation, its file, whether it writes, whether it is an operand's upper half, and the first
        bit of its field if it is a guard or a wide source."""

class Decoded:
    """A function's words. One that is no instruction has head 0, and no operands."""

    def __len__(self) -> int: ...
    def head(self, index: int) -> int: ...
    def heads(self) -> list[int]: ...
    def guard(self, index: int) -> int:
        """0 for always and 1 for never. Otherwise twice the predicate, plus one if it is negated."""
    def find(self, wanted: bytes) -> list[int]:
        """The indices of the words whose head has a byte in `wanted` that is not 0."""
    def transfers(self) -> list[tuple[int, int, list[int], bool]]:
        """The index of each, its position in `graph.KINDS`, its targets, and whether it is conditional."""
    def transfer(self, index: int) -> tuple[int, list[int], bool] | None:
        """The same of one instruction, without its index."""
    def jumps_into(self, start: int, stop: int) -> list[int]:
        """The jumps that may lead to an address from `start` up to `stop`."""
    def last_before(self, end: int, skipped: bytes) -> int:
        """The last word before the index `end` whose head has a byte of 0 in `skipped`, or -1."""
    def writers(self, register: int) -> list[int]: ...
    def stack(
        self, changes: Mapping[int, tuple[int | None, bool]]
    ) -> tuple[int, bool, list[tuple[int, int, int]], list[int]]:
        """A `stack.Stack`, from what each write adds to the pointer, and whether it loads the stack's top."""
    def constants_past(self, sizes: Mapping[int, int]) -> list[int]:
        """The instructions that read a constant bank at a fixed offset, and past the size given for it."""
    def operands(self, index: int) -> list[tuple[int, int, bool]]:
        """(first register, count, whether written) of each run of registers that an instruction uses."""
    def reuses(self, index: int) -> bool:
        """Whether an operand has `.reuse`."""
    def sources(self, index: int) -> list[tuple[int, int, int, bool]]:
        """(slot of the reuse cache, first register, count, whether `.reuse`) of each general source."""
    def masks(self) -> tuple[list[int], list[int], list[int], int]:
        """What each instruction reads, writes, and writes under no guard; and all that any of them names."""
    def misplaced(self, limit: int) -> list[tuple[int, int, int, int]]:
        """(index, first register, count, alignment) of each operand that is not aligned so, or, with
        alignment 0, that reaches past `limit` general registers."""
    def counted_scoreboards(self) -> int:
        """A mask of those that a `DEPBAR.LE` names."""
