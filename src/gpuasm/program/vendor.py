"""What each vendor's `hazards` module supplies to `check`, `cfg`, `dis --live` and `asm`."""

from collections.abc import Collection, Sequence
from typing import Protocol

from gpuasm.program.graph import Graph
from gpuasm.program.liveness import Usage
from gpuasm.program.records import Edit, Finding, Routine


class Analyzer(Protocol):
    """One serves the routines of one module, so it may remember what it has learnt about each word.

    No method raises for any bytes of code.
    """

    def routines(self, module: bytes) -> Sequence[Routine]:
        """All of a module's code. Raises `FormatError` or `TargetError`."""

    def graph(self, routine: Routine) -> Graph: ...

    def usage(self, routine: Routine) -> Usage: ...

    def check(self, routine: Routine) -> list[Finding]:
        """In order of address."""

    def schedule(self, routine: Routine, unscheduled: Collection[int] | None) -> list[Edit]:
        """What makes the instructions at these addresses safe; for None, the whole routine afresh."""
