"""The native interpreter. It knows no vendor, and runs the ops that `lowering` makes."""

from collections.abc import Sequence
from typing import Protocol

class Fault:
    #: `outside`, `misaligned`, `race`, `hazard`, `barrier`, `lanes`, `limit`, `no code`, `register`,
    #: `too many constants`, or `described` for an instruction's own.
    cause: str
    #: The address in memory, or the number of the suspect, the register or the instruction's message.
    detail: int
    space: int
    size: int
    writes: bool
    other_address: int | None
    other_thread: int
    other_writes: bool
    address: int
    block: list[int]
    thread: int

class Lowered(Protocol):
    @property
    def ops(self) -> bytes: ...
    @property
    def size(self) -> int: ...

class Roles(Protocol):
    is_watched: bool
    @property
    def produces(self) -> Sequence[int]: ...
    @property
    def consumes(self) -> Sequence[int]: ...
    certain: int | None

class Host(Protocol):
    """What the interpreter asks during a run, from any thread. What one of these raises ends the run."""

    def fetch(self, address: int, mode: int) -> tuple[Lowered, Roles] | None: ...
    def confirm(self, suspect: int, path: list[int]) -> bool: ...
    def trace(self, address: int, ran: bool, written: list[tuple[int, int]]) -> None:
        """The traced thread has passed an instruction, which wrote these words at these offsets."""
    def poll(self, blocks: int, instructions: int) -> None: ...

def primitives() -> list[str]:
    """The names of the ops, by number."""

def add_layout(places: Sequence[int]) -> int:
    """Keeps the table of a `matrices.Layout`, and returns its number."""

def run(plan: object, host: Host) -> tuple[Fault | None, list[tuple[int, int, int, int, int]]]:
    """`plan` has the fields of `Launch` in `launch.hpp`.

    Also gives each instruction's address with the fields of its `Count`.
    """
