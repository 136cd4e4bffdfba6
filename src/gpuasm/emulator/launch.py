"""What a vendor is asked to launch, and what it sets up for that."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from gpuasm.emulator.effects import Body
from gpuasm.emulator.frame import Architecture
from gpuasm.errors import FaultKind
from gpuasm.isa.instruction import Instruction
from gpuasm.program.routine import Routine

Triple = tuple[int, int, int]

#: Arguments lie from here up, and a vendor's own regions below.
FIRST_ARGUMENT = 0x7F00_0000_0000


class Region(NamedTuple):
    """Memory that a kernel may reach. `name` is for messages, such as "constant bank 3"."""

    name: str
    address: int
    data: bytes | bytearray | memoryview
    writable: bool = False


class Request(NamedTuple):
    """A launch as the user asks for it. Every size is at least 1."""

    grid: Triple
    block: Triple
    #: Bytes of dynamic shared memory.
    shared: int
    #: The explicit arguments, each at its offset.
    parameters: bytes
    #: The blocks of a cluster along each axis, for a kernel that does not declare them.
    cluster: Triple | None = None

    @property
    def threads(self) -> int:
        return prod(self.block)


@dataclass(frozen=True, eq=False)
class Semantics:
    """What the instructions of one target mean. Keep one for each, because lowered words are cached by it."""

    architecture: Architecture
    #: Gives an instruction's body, for a warp in some mode, or raises `Unsupported`. The body may depend on
    #: nothing else: not on the launch, and on the address only through `lanes.instruction_address`.
    describe: Callable[[Instruction, int], Body]


class Placed(NamedTuple):
    """A function in memory."""

    routine: Routine
    #: Where its first byte is.
    start: int
    #: Its bytes, with relocations applied.
    data: bytes


@dataclass(frozen=True)
class Launch:
    semantics: Semantics
    code: Sequence[Placed]
    entry: int
    #: Runs in each warp first, and sets the registers that the hardware would. The others hold noise.
    prologue: Body
    #: Variables, constants and parameters. The buffers among the arguments are added to them.
    regions: Sequence[Region]
    #: The addresses of shared memory that a block may use, and the bytes of local memory of each thread.
    shared: range
    local_size: int
    #: Where 4 GiB of generic addresses stand for each.
    shared_window: int
    local_window: int
    #: The mode that warps start in. See `effects.set_mode`.
    mode: int = 0
    #: The blocks that run together, along each axis. It divides the grid.
    cluster: Triple = (1, 1, 1)
    #: By address, the fault of a call to a function that the module does not hold, such as `__assertfail`.
    externals: Mapping[int, tuple[FaultKind, str]] = field(default_factory=dict)
