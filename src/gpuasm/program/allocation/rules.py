"""What the allocator is given: the names of a routine, and its vendor's rules for registers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from gpuasm.isa.instruction import Instruction
from gpuasm.program.comparison.behaviour import Use


class Variable(NamedTuple):
    """Registers in a row that have one name."""

    name: str
    file: str
    size: int
    #: Whether its registers are already fixed. Only its widths are checked then.
    is_pinned: bool = False
    #: Whether the target has fixed them, and not the author, who so cannot know to keep clear of them.
    is_provided: bool = False


class Mention(NamedTuple):
    """A name in an instruction, whose code has the register `stand_in` in its place."""

    instruction: int
    variable: int
    #: The registers that it means, counted from the variable's first.
    first: int
    width: int
    #: Whether it may be the start of a wider operand.
    is_element: bool
    stand_in: int


class Spread(NamedTuple):
    """Registers of an instruction, of which at most `most` should be in one of the `banks`."""

    file: str
    numbers: Sequence[int]
    banks: int
    most: int
    #: Whether a conflict leaves the instruction without an encoding. Otherwise it only costs time.
    is_required: bool = False


class Rules(NamedTuple):
    #: The registers that an instruction's bytes name.
    uses: Callable[[bytes], Sequence[Use]]
    #: By file: a mask of the registers that a name may have.
    usable: Mapping[str, int]
    #: What the first register of an operand of a file and a width must be a multiple of.
    alignment: Callable[[str, int], int]
    #: Whether an instruction may still read a source after it has begun to write its result.
    reads_late: Callable[[Instruction], bool]
    spreads: Callable[[Instruction], Iterable[Spread]]
    #: The registers that the calling convention lets any function overwrite, as a mask of the layout.
    scratch: int
    #: The names of all functions that it may reach. None if they are not known.
    callees: Sequence[str] | None
    #: The files that all threads of a warp share, even while they are on different paths.
    shared_files: Sequence[str] = ()
    #: The files in which the routine picks registers at run time, so that an element may mean any other.
    indexed_files: Sequence[str] = ()
    #: Whether an instruction may read lanes that are switched off.
    reads_idle_lanes: Callable[[Instruction], bool] = lambda instruction: False


class AllocationError(Exception):
    """It points at a variable's mention in an instruction, or at the whole line if `variable` is None."""

    def __init__(self, message: str, instruction: int, variable: int | None = None) -> None:
        self.message, self.instruction, self.variable = message, instruction, variable
