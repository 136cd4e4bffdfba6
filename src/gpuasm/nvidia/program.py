"""SASS routines decoded for the checker, the scheduler and the miner of latencies."""

from bisect import bisect_right
from collections.abc import Mapping
from typing import NamedTuple

from gpuasm.analysis import graph
from gpuasm.analysis.records import Routine
from gpuasm.isa.codec import Codec
from gpuasm.nvidia import _pipeline, flow
from gpuasm.nvidia.cubin import INSTRUCTION_SIZE
from gpuasm.nvidia.operations import QUEUES, UNEQUAL_UNITS, Habit, Queues, mnemonic, operation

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
    transfers: bool
    #: A bit for each register file that it reads some time after its issue.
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
        return self.routine.code[index * INSTRUCTION_SIZE : (index + 1) * INSTRUCTION_SIZE]

    def word(self, index: int) -> int:
        return int.from_bytes(self.bytes(index), "little")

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
        return self._pipeline.decode(routine.code, self._describe)

    def read(self, routine: Routine) -> Program:
        code = self.decode(routine)
        transfers = flow.transfers(routine, code.transfers())
        offsets = range(0, len(routine.code) + 1, INSTRUCTION_SIZE)
        built = graph.build(offsets, routine.address, transfers)
        code.connect([(block.first, block.end, block.successors) for block in built.blocks], built.order)
        return Program(routine, code, built)

    def port(self, number: int) -> Port:
        index, file, writes, upper, field = self._pipeline.port(number)
        place = "@" if field == _GUARD_FIELD else str(field or "")
        return Port(self.operations[index], f"{'rw'[writes]}{file}{place}{'+' * upper}")

    def known_habit(self, name: str) -> Habit | None:
        """An operation's own, or else that of another with its mnemonic."""
        alike = (habit for other, habit in self._known.items() if mnemonic(other) == mnemonic(name))
        return self._known.get(name) or max(alike, default=None)

    def _describe(self, head: str) -> Traits:
        name = operation(head)
        if name not in self.operations:
            self.operations.append(name)
            habit = self.known_habit(name) or Habit(variable=True)
            # A rare store may never have been seen with a barrier, but what waits in a queue needs one.
            is_queued = QUEUES.get(mnemonic(name), Queues()).reads not in ("", *UNEQUAL_UNITS)
            self.habits.append(habit._replace(variable=habit.variable or is_queued))
        number = self.operations.index(name)
        reads, writes = (_QUEUE_NUMBERS[queue] for queue in QUEUES.get(mnemonic(head), Queues()))
        habit = self.habits[number]
        late_files = 0 if not habit.variable else _GENERAL if habit.prompt else _GENERAL | _UNIFORM
        return Traits(
            number, habit.variable, habit.optional, mnemonic(head) in flow.KINDS, late_files, reads, writes
        )
