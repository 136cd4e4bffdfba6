"""A target's latencies, as mined from compiler output, and what follows from them for any two ports.

The least distance that ptxas leaves between two ports is safe. It is also needed only if it is *firm*: met
so often that the compiler was plainly waiting for it. A thinly sampled distance reads too high. So:

- A firm pair warns below its distance. It is an error below that, or its writer's usual one, less a margin.
- Another pair warns below its writer's least firm distance. It is an error below the least of either port,
  less the margin.
- A writer with no firm reader never gives an error, and neither does an overwrite.

Plain 32-bit arithmetic has no margin. A processor that borrows from a relative has the margin twice.
"""

import json
import os
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from gpuasm.errors import FormatError
from gpuasm.host.caching import cached_property
from gpuasm.nvidia.isa import targets
from gpuasm.nvidia.isa.operations import facts_of

FORMAT = 1
FOLDER = os.path.join(os.path.dirname(__file__), "latencies")
#: For a target of which no compiler output was mined, or too little: the one whose pipelines are most alike.
RELATIVES = {
    "sm_72": "sm_70",
    "sm_87": "sm_80",
    "sm_88": "sm_86",
    "sm_89": "sm_86",
    "sm_101": "sm_110",
    "sm_103": "sm_100",
    "sm_107": "sm_100",
    "sm_110": "sm_100",
    "sm_121": "sm_120",
}
#: What the scheduler leaves after a result of which nothing is known: the longest stall of one instruction.
UNKNOWN_LATENCY = 15
#: The same for a matrix multiply, which is far slower.
_UNKNOWN_MATRIX = 40
#: No instruction writes its result sooner, so one that overwrites a result may start this much earlier.
QUICKEST_RESULT = 3
#: A distance above a source's usual one is believed once this many sinks have it.
_SHARED_BY = 3
#: Sinks of one source differ by this much, so even a firm distance may stand for a rarer, shorter one.
_MARGIN = 2
#: The latency of plain arithmetic, which is met too often to need that margin.
_ARITHMETIC = 4


class Habit(NamedTuple):
    """How ptxas schedules an operation."""

    #: Whether scoreboards guard its results and general registers, and not stalls.
    variable: bool
    #: The shortest stall that it was given, where 0 drains the pipeline.
    stall: int = 15
    #: Whether it counts on a scoreboard although it has no result.
    signals: bool = False
    #: Whether some functions, which are for the chips with a quick unit alone, give it no barriers.
    optional: bool = False


class Distance(NamedTuple):
    cycles: int
    firm: bool


class Latency(NamedTuple):
    """Fewer cycles than `certain` are an error, and fewer than `likely` a warning. `safe` is enough."""

    certain: int
    likely: int
    safe: int


class _Sinks:
    """The distances from one source to its sinks of one use."""

    def __init__(self, distances: Sequence[Distance]) -> None:
        #: The firm distances, each once, from the least.
        self.firm: list[int] = []
        self.least = self.usual = self.shared = 0
        self.is_least_shared = False
        if not distances:
            return
        ordered = sorted(set(distances))
        self.least = ordered[0].cycles
        self.is_least_shared = (
            sum(distances.count(each) for each in ordered[:2] if each.cycles == self.least) >= _SHARED_BY
        )
        most = 0
        for distance in ordered:
            if not distance.firm:
                continue
            self.firm.append(distance.cycles)
            count = distances.count(distance)
            if count > most:
                most, self.usual = count, distance.cycles
            if count >= _SHARED_BY:
                #: The largest firm distance that is believed.
                self.shared = distance.cycles
        self.shared = max(self.shared, self.usual)


class _Source:
    """What was seen of one port as a source."""

    def __init__(self, name: str, seen: Mapping[str, Distance]) -> None:
        self.name = name
        self.seen = seen
        self.writes = writes(name)
        self.is_matrix = facts_of(name).is_matrix
        by_use: dict[str, list[Distance]] = {"read": [], "guard": [], "overwrite": []}
        for sink, distance in seen.items():
            by_use[use_of(sink)].append(distance)
        self.sinks = {use: _Sinks(distances) for use, distances in by_use.items()}
        reads = [self.sinks[use].least for use in ("read", "guard") if by_use[use]]
        self.most_firm = max([0, *(sinks.firm[-1] for sinks in self.sinks.values() if sinks.firm)])
        unknown = _UNKNOWN_MATRIX if self.is_matrix else UNKNOWN_LATENCY
        #: What is taken to be enough for any reader.
        self.ceiling = max(self.most_firm, min(reads, default=0), unknown)
        self.soonest_read = min(reads, default=self.ceiling)


class Timing:
    """Ports are spelled as in the files: `FFMA:wR`. What a processor lacks comes from its `relative`."""

    def __init__(
        self,
        habits: Mapping[str, Habit],
        distances: Mapping[str, Mapping[str, Distance]],
        relative: "Timing | None" = None,
    ) -> None:
        self.habits: dict[str, Habit] = {**(relative.habits if relative else {}), **habits}
        self.distances = distances
        self._relative = relative
        self._sources: dict[str, _Source] = {}

    def latency(self, source: str, sink: str) -> Latency:
        start, use = self._source(source), use_of(sink)
        own, alike = start.seen.get(sink), start.sinks[use]
        found = _overwrite(start) if use == "overwrite" else self._read(start, sink, alike)
        if self._relative and not (own and own.firm):
            certain, likely, safe = self._relative.latency(source, sink)
            if not alike.firm:
                if alike.least:
                    certain, likely = min(certain, alike.least), min(likely, alike.least)
                found = Latency(_with_margin(certain), likely, 0)
            # Where this chip was never seen to be as quick as its relative, it may be slower.
            slowest = 0 if use == "overwrite" else alike.least
            found = found._replace(safe=max(safe, found.likely, slowest))
        return Latency(*(min(cycles, own.cycles) for cycles in found)) if own else found

    def safe_reach(self, source: str) -> int:
        """No sink's `safe` latency is longer."""
        start = self._source(source)
        own = start.ceiling if start.writes else start.most_firm
        return max(own, self._relative.safe_reach(source) if self._relative else 0)

    def likely_reach(self, source: str) -> int:
        """No sink's `likely` latency is longer."""
        start = self._source(source)
        uses = ["read", "guard"] if start.writes else []
        if start.is_matrix:
            uses.append("overwrite")
        own = max((max([start.sinks[use].least, *start.sinks[use].firm]) for use in uses), default=0)
        own = max(own, self._relative.likely_reach(source) if self._relative else 0)
        return min(own, self.safe_reach(source))

    def _source(self, name: str) -> _Source:
        if name not in self._sources:
            self._sources[name] = _Source(name, self.distances.get(name, {}))
        return self._sources[name]

    def _read(self, source: _Source, sink: str, alike: _Sinks) -> Latency:
        if not alike.firm:
            return Latency(0, alike.least if alike.is_least_shared else 0, source.ceiling)
        own, least_firm = source.seen.get(sink), alike.firm[0]
        floor = min(alike.least, _ARITHMETIC) if alike.least == least_firm else 0
        if own and (own.firm or own.cycles == least_firm):
            likely = min(own.cycles, alike.shared)
            bound = min(likely, alike.usual + 1)
            if likely == least_firm <= _ARITHMETIC:
                floor = likely
        else:
            # The source may have met only slow sinks, so ask how soon this one takes any other's result.
            likely = least_firm if own else alike.least
            bound = min(alike.least, self._soonest.get(sink, 0))
        is_plain = source.name.endswith(":wR") and sink.endswith(":rR")
        if not is_plain or f"{source.name}+" in self.distances:
            floor = 0  # the halves of wide operands are due at times that a sample may miss
        return Latency(max(_with_margin(bound), floor), likely, source.ceiling)

    @cached_property
    def _soonest(self) -> dict[str, int]:
        """By sink, its least distance from any source."""
        soonest: dict[str, int] = {}
        for seen in self.distances.values():
            for sink, (cycles, _) in seen.items():
                if sink not in soonest or cycles < soonest[sink]:
                    soonest[sink] = cycles
        return soonest


def _with_margin(cycles: int) -> int:
    """No result that was always seen to take longer is ready in the very next cycle."""
    return max(cycles - _MARGIN, min(cycles, 2))


def _overwrite(source: _Source) -> Latency:
    """Outside matrix multiplies, a gap before an overwrite may be no more than a pipeline's pace."""
    alike = source.sinks["overwrite"]
    result = source.soonest_read if source.writes else 0
    likely = alike.least if alike.firm and source.is_matrix else 0
    return Latency(0, likely, max([*alike.firm, result - QUICKEST_RESULT, 0]))


def ceiling(source: str, seen: Mapping[str, Distance]) -> int:
    """What is taken to be enough for any reader of a result, given the distances to its other sinks."""
    return _Source(source, seen).ceiling


def writes(port: str) -> bool:
    return ":w" in port


@cache
def use_of(sink: str) -> str:
    """Sinks of one use have much the same latencies."""
    if writes(sink):
        return "overwrite"
    return "guard" if sink.endswith("@") else "read"


@cache
def for_target(arch: str) -> Timing:
    name = targets.processor(arch)  # its variants run on the same pipelines
    relative = for_target(RELATIVES[name]) if name in RELATIVES else None
    path = os.path.join(FOLDER, f"{name}.json")
    if not os.path.exists(path):
        return Timing({}, {}, relative)
    try:
        with open(path, encoding="utf-8") as file:
            return loads(file.read(), relative)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise FormatError(f"{path}: damaged latency file: {error}") from None


def loads(text: str, relative: Timing | None = None) -> Timing:
    data = json.loads(text)
    if data["format"] != FORMAT:
        raise ValueError(f"its format is {data['format']}, and not {FORMAT}")
    habits = {
        name: Habit(bool(row[0]), int(row[1]), *map(bool, row[2:]))
        for name, row in data["operations"].items()
    }
    distances: dict[str, dict[str, Distance]] = {}
    for source, groups in data["latencies"].items():
        seen = distances[source] = {}
        for cycles, sinks in groups.items():
            distance = Distance(int(cycles.rstrip("?")), firm=not cycles.endswith("?"))
            seen.update(dict.fromkeys(sinks.split(), distance))
    return Timing(habits, distances, relative)


def dumps(timing: Timing, **facts: object) -> str:
    """A line for each operation and each source. A distance that is not firm is marked with `?`."""
    latencies = {}
    for source, seen in timing.distances.items():
        groups: dict[str, list[str]] = {}
        for sink, (cycles, firm) in sorted(seen.items(), key=lambda pair: (pair[1], pair[0])):
            groups.setdefault(f"{cycles}{'' if firm else '?'}", []).append(sink)
        latencies[source] = {cycles: " ".join(sinks) for cycles, sinks in groups.items()}
    operations = {name: [*map(int, habit)] for name, habit in timing.habits.items()}
    parts = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in {"format": FORMAT, **facts}.items()]
    for title, rows in (("operations", operations), ("latencies", latencies)):
        lines = ",\n".join(f" {json.dumps(name)}: {json.dumps(rows[name])}" for name in sorted(rows))
        parts.append(f'"{title}": {{\n{lines}\n}}')
    return "{\n" + ",\n".join(parts) + "\n}\n"
