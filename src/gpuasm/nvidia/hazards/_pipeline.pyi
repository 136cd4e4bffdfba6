"""The native part of the SASS checks: work that is done for every instruction.

Instructions are named by their index, and registers by their bit in `registers.LAYOUT`.
"""

from collections.abc import Callable, Sequence

from gpuasm.isa._engine import Engine

class Pipeline:
    """Decodes code for one target, and remembers the answers of the functions that it is given."""

    def __init__(self, engine: Engine) -> None: ...
    def decode(
        self, code: bytes, describe: Callable[[str], tuple[int, bool, bool, bool, bool, bool, int, int, int]]
    ) -> Code:
        """`describe` gives the `program.Traits` of each new mnemonic with its modifiers."""
    def port(self, number: int) -> tuple[int, str, bool, bool, int]:
        """Its operation, its file, whether it writes, whether it is an operand's upper half, and the first
        bit of its field if it is a guard or a wide source."""

class Code:
    """Decoded instructions. The searches along paths need `connect` first."""

    def transfers(self) -> list[int]:
        """The instructions that `describe` said may send control elsewhere."""
    def data(self) -> list[int]:
        """The words that are no instruction."""
    def operations(self) -> list[int]:
        """Each instruction's operation; -1 for data."""
    def operands(self, index: int) -> list[tuple[int, int, bool]]:
        """(first register, count, whether written) of each run of registers that an instruction uses."""
    def require_barriers(self) -> None:
        """Takes optional barriers to be needed, as they otherwise are only if the code has any."""
    def connect(self, blocks: Sequence[tuple[int, int, Sequence[int]]], order: Sequence[int]) -> None:
        """Sets the graph: each block's first instruction, end and successors, and the order to visit them."""
    def reschedule(self, code: bytes) -> None:
        """Takes the scheduling fields from other words of the same instructions."""
    def races(self, chains: bool) -> list[tuple[int, int, int, bool, bool, int, bool, bool]]:
        """Each missing wait, as a `pipeline.Race`. One is taken as cured before the next is looked for.

        With `chains`, a matrix multiply that has barriers must wait for the one whose result it adds to.
        """
    def early(
        self, reach: Callable[[int], int], latency: Callable[[int, int], tuple[int, int]], second: bool
    ) -> list[tuple[list[int], int, int, int, int, bool]]:
        """Each dependence with fewer cycles than the first or `second` number of `latency(source, sink)`.

        It is the path from producer to consumer, the register, the two ports, the path's cycles, and whether
        the producer has a variable latency as well.
        `reach(source)` is the most that any latency from that port can be.
        """
    def hasty_waits(self) -> list[int]:
        """The instructions whose scoreboard the next one waits for only a cycle later."""
    def stale_reuses(self) -> list[tuple[int, int, int, int]]:
        """The instruction with `.reuse`, the register's writer, its reader, and the register."""
    def misplaced(self, limit: int) -> list[tuple[int, int, int, int]]:
        """(instruction, first register, count, alignment) of each operand that is not aligned so, or, with
        alignment 0, that reaches past `limit` general registers."""
    def closest(self, result_reach: int, source_reach: int) -> list[tuple[int, int, int, bool]]:
        """The fewest cycles from each port to each other, within the reach for written and read registers;
        and whether the first has a variable latency as well."""
    def habits(self) -> list[tuple[int, int, int, int, int, int]]:
        """For each operation: its number, its uses, how many have a result, a write barrier and a read
        barrier, and its shortest stall."""
