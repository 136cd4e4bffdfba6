"""The native part of the SASS checks: the searches that visit every instruction. They release the GIL.

Instructions are named by their index, and registers by their bit in `registers.LAYOUT`.
"""

from collections.abc import Callable, Sequence

from gpuasm.nvidia.binary._decoded import Decoded

class Habits:
    """Remembers the answers of one `habit_of`."""

class Latencies:
    """Remembers the answers of one `reach_of` and one `latency_of`."""

class Timeline:
    """A function's instructions with their scheduling, and the paths between them."""

    def __init__(self, decoded: Decoded, habits: Habits, habit_of: Callable[[int], int]) -> None:
        """`habit_of` gives an operation's flags, which `pipeline.py` lists."""
    def along(self, path: Sequence[int]) -> Timeline:
        """These instructions, in this order, as one block."""
    def require_barriers(self) -> None:
        """Takes optional barriers to be needed, as they otherwise are only if the code has any."""
    def reschedule(self, index: int, word: bytes) -> None:
        """Takes an instruction's scheduling fields from another word."""
    def order(self, index: int, until_done: int = 0, until_read: int = 0, awaits: int = 0) -> None:
        """Adds dependences for which no register stands. Each of the eight bits of a mask is a sort of work.

        The instruction starts work that lasts until it has finished, or until it has read its sources; and it
        must wait for all work of the sorts in `awaits`. Races number the sorts on from the registers.
        """
    def is_straight(self, first: int, last: int) -> bool:
        """Whether one instruction follows another within a basic block."""
    def races(self, chains: bool) -> list[tuple[int, int, int, bool, bool, int, bool, bool]]:
        """Each missing wait, as a `timeline.Race`. One is taken as cured before the next is looked for.

        With `chains`, a matrix multiply that has barriers must wait for the one whose result it adds to.
        """
    def early(
        self, latencies: Latencies, reach_of: Callable[[int], int], latency_of: Callable[[int, int], int]
    ) -> list[tuple[list[int], int, int, int, int, bool]]:
        """Each dependence with fewer cycles than `latency_of(source, sink)`; `reach_of(source)` bounds that.

        It is the path from producer to consumer, the register, the two ports, the path's cycles, and whether
        the producer has a variable latency as well.
        """
    def hasty_waits(self) -> list[int]:
        """The instructions whose scoreboard the next one waits for only a cycle later."""
    def stale_reuses(self) -> list[tuple[int, int, int, int]]:
        """The instruction with `.reuse`, the register's writer, its reader, and the register."""
    def closest(self, reach_of: Callable[[int], int]) -> list[tuple[int, int, int, bool]]:
        """The fewest cycles from each port to each other within its reach, and whether the first has a
        variable latency as well."""
    def tallies(self) -> list[tuple[int, int, int, int, int, int]]:
        """For each operation: its number, its uses, how many have a result, a write barrier and a read
        barrier, and its shortest stall."""
