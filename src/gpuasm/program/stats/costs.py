"""What a vendor tells `stats` about a function. Instructions are known by index."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Literal

from gpuasm.program.stats.occupancy import Occupancy

#: The units of the instruction mix that both vendors have, and that `stats` treats apart.
CONTROL, NO_OP, MATRIX, UNDECODED = "control", "no-op", "matrix", "undecoded"

Spill = Literal["store", "load"]


class Costs(ABC):
    """A function's costs. Each is worked out on first use, so a comparison pays only for those it shows."""

    #: The files of registers that count as pressure, and the others that are worth counting.
    vector_files: Sequence[str]
    other_files: Sequence[str]
    #: The method behind each figure that is an estimate, by the figure's name.
    estimates: Mapping[str, str]

    @property
    @abstractmethod
    def resources(self) -> Mapping[str, int]:
        """The registers and the bytes of memory that the module declares for it."""

    @abstractmethod
    def occupancy(self, threads: int | None, shared: int) -> Occupancy | None:
        """For blocks of this size, with so many bytes of dynamic shared memory. None if it is no kernel."""

    @property
    @abstractmethod
    def units(self) -> Sequence[str]: ...

    @property
    @abstractmethod
    def spills(self) -> Mapping[int, Spill]: ...

    @property
    @abstractmethod
    def cycles(self) -> Sequence[int]:
        """The cycles from each issue to the next, for a warp that runs alone and never waits for memory."""

    @property
    @abstractmethod
    def matrix_cycles(self) -> Mapping[int, int | None]:
        """How long each multiply keeps the matrix unit busy. None where the code does not tell."""

    @property
    @abstractmethod
    def bank_conflicts(self) -> Mapping[int, int]:
        """1 for each instruction whose sources lie in one bank of registers."""

    @property
    @abstractmethod
    def reused(self) -> Mapping[int, int] | None:
        """How many sources each takes from the reuse cache. None where the hardware has none."""

    @property
    @abstractmethod
    def strict_waits(self) -> Mapping[int, str]:
        """For each wait that holds a warp for longer than the code needs, a message with the wait to use."""
