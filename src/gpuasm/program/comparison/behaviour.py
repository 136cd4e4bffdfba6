"""What a vendor tells the comparison about a function.

All that an instruction can read or change has a name. That is a register's, or one for hidden state: each
memory space is like a register that loads read and stores write. So an order matters just where a value
flows, and one rule covers registers, memory and barriers.
"""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import NamedTuple

from gpuasm.isa.instruction import Instruction

#: Hidden state. Every instruction reads the `MODE`, and all that touch memory or other lanes the `ORDER`.
MODE, ORDER = "the mode", "the order of effects"
GLOBAL, SHARED, LOCAL, TENSOR = "global memory", "shared memory", "local memory", "tensor memory"
MEMORY = GLOBAL, SHARED, LOCAL, TENSOR


class Use(NamedTuple):
    """Registers in a row that an instruction names, in the bits `field` of its word."""

    file: str
    first: int
    width: int
    #: `r`, `w` or `rw`.
    access: str
    field: int


class Conduct(NamedTuple):
    """What an instruction does beside using the registers that it names."""

    #: It computes nothing: a no-op, a hint or a wait.
    is_idle: bool = False
    #: Hidden state, and registers that have no number.
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    #: Whether a predicate may switch it off.
    is_guarded: bool = False
    #: It may leave some of its destinations as they were, even where it runs.
    writes_part: bool = False
    #: It may read or write lanes other than the active ones.
    crosses_lanes: bool = False
    #: It writes the mask of active lanes, and may switch some on.
    wakes_lanes: bool = False


class Timing(NamedTuple):
    """How an instruction waits and is counted. A wait can guard memory where no register shows it."""

    #: Before it issues, it waits until each of these counters has at most so many operations unfinished.
    waits: tuple[tuple[str, int], ...] = ()
    #: The counters that count it.
    raises: tuple[str, ...] = ()
    #: The counters whose operations it must not overtake, if it did not before.
    follows: tuple[str, ...] = ()
    #: A load with no promise about other threads, which may overtake another of its kind.
    is_plain_load: bool = False
    #: The part of its scheduling that both versions must share.
    mark: Hashable = None


class Reference(NamedTuple):
    """What an instruction's number stands for: a place in the function, something else by name, or both."""

    address: int | None = None
    name: Hashable = None


class Behaviour(NamedTuple):
    """What the comparison needs to know of one function."""

    uses: Callable[[bytes], Sequence[Use]]
    #: Called once for all instructions that differ only in the numbers of their registers.
    conduct: Callable[[Instruction], Conduct]
    #: By the index of the instruction. One that is missing neither waits nor counts.
    timing: Mapping[int, Timing]
    references: Mapping[int, Reference]
    #: What else its results depend on, such as its parameters. The keys appear in messages.
    setting: Mapping[str, Hashable]
    #: The variables of its module, and a test of whether it can reach them, which may be slow.
    data: Hashable
    may_use_data: Callable[[], bool]
    #: The files whose registers start a kernel with no value, unless the routine says that they are preset.
    junk_files: Collection[str]
    #: The places that its tables of addresses lead to, in order.
    tables: Sequence[int] = ()
    #: The addresses beside its first at which a kernel may start.
    entries: Sequence[int] = ()
    #: The names of the functions that it may call. None if that may be any.
    callees: Collection[str] | None = ()
    #: Whether `uses` are the engine's `effects`. If not, they are the registers among its `spans`.
    uses_effects: bool = False
    #: The bits of a word that only say when it runs.
    scheduling_bits: int = 0
    #: The files that have a register for each lane, which only the lanes in these registers write.
    masked_files: Collection[str] = ()
    lane_mask: Sequence[str] = ()
    #: The files whose registers threads share even where they take different paths.
    shared_files: Collection[str] = ()
    #: Whether instructions use registers that they do not name, so that none may be renamed or moved.
    is_rigid: bool = False
    #: Whether a call or a return may leave accesses unfinished, for the code that follows to wait for.
    inherits_accesses: bool = False
    #: Why nothing can be proved of it, if so.
    obstacle: str = ""
