"""The scheduling of a SASS instruction, as the public interface shows it."""

from typing import NamedTuple


class Control(NamedTuple):
    """The scheduling fields of a SASS instruction."""

    #: Cycles before the warp's next instruction may issue.
    stall: int
    #: Whether the scheduler should prefer another warp next: the `Y` of the prefix.
    yields: bool
    #: The scoreboards that are released once the sources have been read, and the results written.
    read_barrier: int | None
    write_barrier: int | None
    #: Bit n makes it wait for scoreboard n.
    wait_mask: int
    #: Bit n keeps source slot n in the reuse cache.
    reuse: int
