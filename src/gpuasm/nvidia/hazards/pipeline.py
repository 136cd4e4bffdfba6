"""A target's timing, by the numbers that its catalog gives to operations and ports."""

from functools import cache
from typing import NamedTuple

from gpuasm.isa.codec import Codec
from gpuasm.nvidia.binary.decoded import Catalog
from gpuasm.nvidia.hazards import _pipeline, timing
from gpuasm.nvidia.hazards.timing import Habit, Latency, Timing
from gpuasm.nvidia.isa.operations import facts_of, mnemonic_of

#: The flags that native code is given for an operation.
_VARIABLE, _OPTIONAL, _UNFAMILIAR = 1, 2, 4


class Pair(NamedTuple):
    """A source port and a sink port."""

    source_writes: bool
    sink_writes: bool
    latency: Latency


class Pipeline:
    """Remembers every answer. Threads share it, and at worst work one out twice."""

    def __init__(self, catalog: Catalog, figures: Timing) -> None:
        self._catalog = catalog
        self._timing = figures
        self._habits: dict[int, Habit] = {0: Habit(variable=False)}
        self._ports: dict[int, str] = {}
        self._pairs: dict[tuple[int, int], Pair] = {}
        self.known_flags = _pipeline.Habits()
        self.known_likely = _pipeline.Latencies()
        self.known_safe = _pipeline.Latencies()

    def seen_habit(self, name: str) -> Habit | None:
        """An operation's own, or else that of another with its mnemonic or on its unequal unit."""
        seen = self._timing.habits
        if name in seen:
            return seen[name]
        mnemonic, about = mnemonic_of(name), facts_of(name)
        alike = [habit for other, habit in seen.items() if mnemonic_of(other) == mnemonic]
        if not alike and about.has_unequal_unit:
            alike = [habit for other, habit in seen.items() if facts_of(other).read_queue == about.read_queue]
        return max(alike, default=None)

    def habit(self, operation: int) -> Habit:
        """An operation that no compiler was seen to emit is taken to have a variable latency."""
        if operation not in self._habits:
            name = self._catalog.operations[operation]
            habit, about = self.seen_habit(name) or Habit(variable=True), facts_of(name)
            # A rare store may never have been seen with a barrier, but what waits in a queue needs one.
            if about.read_queue and not about.has_unequal_unit:
                habit = habit._replace(variable=True)
            self._habits[operation] = habit
        return self._habits[operation]

    def flags(self, operation: int) -> int:
        name, habit = self._catalog.operations[operation], self.habit(operation)
        flags = _VARIABLE if habit.variable else 0
        if habit.optional:
            flags |= _OPTIONAL
        if not (self.seen_habit(name) or facts_of(name).read_queue):
            flags |= _UNFAMILIAR
        return flags

    def port(self, number: int) -> str:
        if number not in self._ports:
            self._ports[number] = self._catalog.port(number)
        return self._ports[number]

    def pair(self, source: int, sink: int) -> Pair:
        if (source, sink) not in self._pairs:
            first, second = self.port(source), self.port(sink)
            latency = self._timing.latency(first, second)
            self._pairs[source, sink] = Pair(timing.writes(first), timing.writes(second), latency)
        return self._pairs[source, sink]

    def likely(self, source: int, sink: int) -> int:
        return self.pair(source, sink).latency.likely

    def safe(self, source: int, sink: int) -> int:
        return self.pair(source, sink).latency.safe

    def likely_reach(self, source: int) -> int:
        return self._timing.likely_reach(self.port(source))

    def safe_reach(self, source: int) -> int:
        return self._timing.safe_reach(self.port(source))


@cache
def pipeline_of(codec: Codec, catalog: Catalog) -> Pipeline:
    return Pipeline(catalog, timing.for_target(codec.arch))
