"""A function's instructions with their scheduling, and the searches that the checker and scheduler share."""

from collections.abc import Sequence
from typing import NamedTuple

from gpuasm.isa.control import Control
from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE
from gpuasm.nvidia.binary.decoded import Head
from gpuasm.nvidia.binary.lift import SassRoutine
from gpuasm.nvidia.hazards import _pipeline
from gpuasm.nvidia.hazards.pipeline import Pipeline, pipeline_of
from gpuasm.nvidia.hazards.timing import Habit, Latency
from gpuasm.nvidia.isa import control
from gpuasm.nvidia.isa.control import SCOREBOARDS
from gpuasm.nvidia.isa.registers import LAYOUT

#: A scoreboard counts an instruction this many cycles after its issue. A wait before that sees nothing.
SCOREBOARD_DELAY = 2
MAX_STALL = 15


class Race(NamedTuple):
    """`consumer` touches a register that `producer`, of variable latency, may have yet to write or read."""

    producer: int
    consumer: int
    register: int
    producer_writes: bool
    consumer_writes: bool
    #: A mask: a wait for any of these would do.
    scoreboards: int
    #: Whether some later instruction is known to have finished, which in an unknown queue would be enough.
    overtaken: bool
    #: Whether a `BAR` has passed, in whose queue the producer keeps its order.
    has_met: bool

    @property
    def has_register(self) -> bool:
        """If not, it is over work for which no register stands, such as an access to memory."""
        return self.register < len(LAYOUT.names)

    def best_scoreboard(self, own: Control) -> int | None:
        """Of those that cure it, the first to clear: the producer's `own`, if it has one."""
        for scoreboard in (own.read_barrier, own.write_barrier, *range(SCOREBOARDS)):
            if scoreboard is not None and scoreboard < SCOREBOARDS and self.scoreboards >> scoreboard & 1:
                return scoreboard
        return None


class Dependence(NamedTuple):
    """Two uses of a register that the stalls on `path`, from producer to consumer, keep apart."""

    path: list[int]
    register: int
    producer_writes: bool
    consumer_writes: bool
    cycles: int
    latency: Latency


class Timeline:
    """Its steps are the routine's instructions; or, given a `path`, those of the path as one block."""

    def __init__(
        self, routine: SassRoutine, path: Sequence[int] | None = None, pipeline: Pipeline | None = None
    ) -> None:
        self.routine = routine
        self.decoded = routine.decoded
        self.pipeline = pipeline or pipeline_of(routine.codec, self.decoded.catalog)
        self.native = _pipeline.Timeline(self.decoded.native, self.pipeline.known_flags, self.pipeline.flags)
        #: The index in the routine of each step.
        self.indices = range(len(self.decoded)) if path is None else path
        if path is not None:
            self.native = self.native.along(path)

    def address(self, step: int) -> int:
        return self.routine.address + self.indices[step] * INSTRUCTION_SIZE

    def bytes(self, step: int) -> bytes:
        offset = self.indices[step] * INSTRUCTION_SIZE
        return self.routine.data[offset : offset + INSTRUCTION_SIZE]

    def word(self, step: int) -> int:
        return int.from_bytes(self.bytes(step), "little")

    def control(self, step: int) -> Control:
        """As the routine has it, whatever the scheduler has done since."""
        return control.read(self.word(step))

    def text(self, step: int) -> str:
        return self.routine.codec.engine.text(self.bytes(step), self.address(step))

    def head(self, step: int) -> Head:
        return self.decoded.head(self.indices[step])

    def habit(self, step: int) -> Habit:
        return self.pipeline.habit(self.head(step).operation)

    def share_a_block(self, step: int, other: int) -> bool:
        """In the routine, whatever the path."""
        graph = self.routine.graph
        return graph.block_of(self.indices[step]) == graph.block_of(self.indices[other])

    def following(self, index: int) -> list[int]:
        """The instructions of the routine that may run next."""
        graph = self.routine.graph
        block = graph.blocks[graph.block_of(index)]
        if index + 1 < block.end:
            return [index + 1]
        return [graph.blocks[successor].first for successor in block.successors]

    def races(self, *, to_schedule: bool = False) -> list[Race]:
        """ptxas waits between two close multiplies of one sum, but not between distant ones. So only the
        scheduler, which always waits, counts those."""
        return [Race(*row) for row in self.native.races(to_schedule)]

    def tight(self, *, to_schedule: bool = False) -> list[Dependence]:
        """The dependences that are shorter than is likely to be needed; `to_schedule`, than is safe."""
        pipeline = self.pipeline
        if to_schedule:
            rows = self.native.early(pipeline.known_safe, pipeline.safe_reach, pipeline.safe)
        else:
            rows = self.native.early(pipeline.known_likely, pipeline.likely_reach, pipeline.likely)
        found = []
        for path, register, source, sink, cycles, has_barriers in rows:
            producer_writes, consumer_writes, latency = pipeline.pair(source, sink)
            if has_barriers:  # they are enough on some chips
                latency = latency._replace(certain=0)
            found.append(Dependence(path, register, producer_writes, consumer_writes, cycles, latency))
        return found


def spell_waits(mask: int) -> str:
    return "".join(str(number) if mask >> number & 1 else "-" for number in range(SCOREBOARDS))
