"""SASS routines decoded for the checker, the scheduler and the miner of latencies."""

from bisect import bisect_right
from collections.abc import Mapping
from typing import NamedTuple

from gpuasm.isa.codec import Codec
from gpuasm.isa.instruction import Control
from gpuasm.nvidia.binary import flow
from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE
from gpuasm.nvidia.hazards import _pipeline
from gpuasm.nvidia.isa import control, operations
from gpuasm.nvidia.isa.operations import QUEUES, UNEQUAL_UNITS, Habit, Queues, mnemonic, unit
from gpuasm.program import graph
from gpuasm.program.routine import Routine

_GUARD_FIELD = 12
_QUEUE_NUMBERS = {
    name: n for n, name in enumerate(sorted({"", *(q for pair in QUEUES.values() for q in pair)}))
}
#: The files that can be read late. Predicates are always read at issue.
_GENERAL, _UNIFORM = 1, 2


class Traits(NamedTuple):
    """What the native searches are told about a mnemonic with its modifiers."""

    operation: int
    #: Whether scoreboards guard its registers, and not stalls.
    variable: bool
    optional: bool
    #: Whether it needs its stalls even where it has barriers.
    timed: bool
    transfers: bool
    #: Whether its read barrier covers the predicate that it writes.
    early_predicate: bool
    #: A bit for each register file that, with a variable latency, it reads some time after its issue.
    late_files: int
    #: 0 for none. Where the two are equal, it may read what the one before it in the queue writes.
    read_queue: int
    write_queue: int


class Port(NamedTuple):
    """Where a register enters or leaves an operation. Latencies hold between two ports."""

    operation: str
    #: `r` or `w`, and the file; then `@` for a guard, a wide source's first bit, and `+` for an upper half.
    role: str

    def __str__(self) -> str:
        return f"{self.operation}:{self.role}"

    @property
    def writes(self) -> bool:
        return self.role[0] == "w"


class Program(NamedTuple):
    routine: Routine
    code: _pipeline.Code
    graph: graph.Graph

    def address(self, index: int) -> int:
        return self.routine.address + index * INSTRUCTION_SIZE

    def bytes(self, index: int) -> bytes:
        return self.routine.data[index * INSTRUCTION_SIZE : (index + 1) * INSTRUCTION_SIZE]

    def word(self, index: int) -> int:
        return int.from_bytes(self.bytes(index), "little")

    def control(self, index: int) -> Control:
        return control.read(self.word(index))

    def is_straight(self, first: int, last: int) -> bool:
        """Whether one instruction follows another within a basic block."""
        blocks = self.graph.blocks
        return first < last < blocks[bisect_right(blocks, first, key=lambda block: block.first) - 1].end

    def text(self, index: int) -> str:
        return self.routine.codec.engine.text(self.bytes(index), self.address(index))


class Reader:
    """Decodes one target's routines. An operation of no known habit is taken to have a variable latency."""

    def __init__(self, codec: Codec, habits: Mapping[str, Habit]) -> None:
        self._known = habits
        self._pipeline = _pipeline.Pipeline(codec.engine)
        #: The names of the operations met so far, and their habits, by number.
        self.operations: list[str] = []
        self.habits: list[Habit] = []

    def decode(self, routine: Routine) -> _pipeline.Code:
        return self._pipeline.decode(routine.data, self._describe)

    def read(self, routine: Routine) -> Program:
        code = self.decode(routine)
        offsets = range(0, len(routine.data) + 1, INSTRUCTION_SIZE)
        whole = {index: each for index, each in routine.transfers.items() if index < len(offsets) - 1}
        built = graph.build(offsets, routine.address, whole)
        code.connect([(block.first, block.end, block.successors) for block in built.blocks], built.order)
        return Program(routine, code, built)

    def port(self, number: int) -> Port:
        index, file, writes, upper, field = self._pipeline.port(number)
        place = "@" if field == _GUARD_FIELD else str(field or "")
        return Port(self.operations[index], f"{'rw'[writes]}{file}{place}{'+' * upper}")

    def known_habit(self, name: str) -> Habit | None:
        """An operation's own, or else that of another with its mnemonic or on its unequal unit."""
        if name in self._known:
            return self._known[name]
        alike = [habit for other, habit in self._known.items() if mnemonic(other) == mnemonic(name)]
        if not alike and unit(name) in UNEQUAL_UNITS:
            alike = [habit for other, habit in self._known.items() if unit(other) == unit(name)]
        return max(alike, default=None)

    def _describe(self, head: str) -> Traits:
        name = operations.operation(head)
        known = self.known_habit(name)
        if name not in self.operations:
            # A rare store may never have been seen with a barrier, but what waits in a queue needs one.
            is_queued = unit(name) not in ("", *UNEQUAL_UNITS)
            self.operations.append(name)
            self.habits.append(known._replace(variable=known.variable or is_queued) if known else Habit(True))
        number = self.operations.index(name)
        habit, queues = self.habits[number], QUEUES.get(mnemonic(head), Queues())
        is_unknown = not (known or unit(name))
        late_files = _GENERAL | _UNIFORM if is_unknown or operations.holds_uniform_sources(head) else _GENERAL
        return Traits(
            number,
            habit.variable,
            habit.optional,
            timed=unit(name) in UNEQUAL_UNITS,
            transfers=mnemonic(head) in flow.KINDS,
            early_predicate=mnemonic(head) == operations.EARLY_PREDICATE,
            late_files=late_files,
            read_queue=_QUEUE_NUMBERS[queues.reads],
            write_queue=_QUEUE_NUMBERS[queues.writes],
        )
