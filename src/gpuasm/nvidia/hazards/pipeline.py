"""A target's decoder joined with its latencies: what the checker and the scheduler both ask."""

from collections.abc import Iterator
from typing import NamedTuple

from gpuasm.isa.codec import Codec
from gpuasm.nvidia.hazards import timing
from gpuasm.nvidia.hazards.program import Port, Program, Reader

#: The scoreboards that a wait mask names. The one after them is `gsb0`, which only an instruction waits for.
SCOREBOARDS = 6
#: A scoreboard counts an instruction this many cycles after its issue. A wait before that sees nothing.
SCOREBOARD_DELAY = 2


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


class Dependence(NamedTuple):
    """Two uses of a register that the stalls on `path`, from producer to consumer, keep apart."""

    path: list[int]
    register: int
    source: Port
    sink: Port
    cycles: int
    latency: timing.Latency


class Pipeline(Reader):
    def __init__(self, codec: Codec) -> None:
        self.timing = timing.for_target(codec.arch)
        super().__init__(codec, self.timing.habits)
        self._pairs: dict[tuple[int, int], tuple[Port, Port, timing.Latency]] = {}

    def races(self, program: Program, *, to_schedule: bool = False) -> list[Race]:
        """ptxas waits between two close multiplies of one sum, but not between distant ones. So only the
        scheduler, which always waits, counts those."""
        return [Race(*row) for row in program.code.races(to_schedule)]

    def tight(self, program: Program, *, to_schedule: bool = False) -> Iterator[Dependence]:
        """The dependences that are shorter than is likely to be needed; `to_schedule`, than is safe."""
        rows = program.code.early(
            lambda source: self.timing.reach(self.port(source)), self._cycles, to_schedule
        )
        for path, register, source, sink, cycles, has_barriers in rows:
            first, second, latency = self._pairs[source, sink]
            if has_barriers:  # they are enough on some chips
                latency = latency._replace(certain=0)
            yield Dependence(path, register, first, second, cycles, latency)

    def _cycles(self, source: int, sink: int) -> tuple[int, int]:
        ports = self.port(source), self.port(sink)
        latency = self.timing.latency(*ports)
        self._pairs[source, sink] = *ports, latency
        return latency.likely, latency.safe
