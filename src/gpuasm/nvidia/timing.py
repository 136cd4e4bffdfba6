"""A target's latencies, as mined from compiler output, and what follows from them for any two ports.

The least distance that ptxas leaves between two ports is safe. It is also needed only if it is *firm*: met
so often that the compiler was plainly waiting for it. A thinly sampled distance reads too high.
"""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gpuasm.isa.errors import FormatError
from gpuasm.nvidia.program import Port

FORMAT = 1
FOLDER = Path(__file__).with_name("latencies")
#: For a target of which no compiler output was mined, or too little: the one whose pipelines are most alike.
RELATIVES = {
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
_UNKNOWN = 15
#: No instruction writes its result sooner, so one that overwrites a result may start this much earlier.
_QUICKEST_RESULT = 3
#: A shorter gap before an overwrite may be no more than the rate at which a pipeline takes instructions.
_LEAST_OVERWRITE = 3


class Habit(NamedTuple):
    """How ptxas schedules an operation."""

    variable: bool
    #: The shortest stall that it was given, where 0 drains the pipeline.
    stall: int
    #: Whether it counts on a scoreboard although it has no result.
    signals: bool


class Distance(NamedTuple):
    cycles: int
    firm: bool


class Latency(NamedTuple):
    """Fewer cycles than `certain` are an error, and fewer than `likely` a warning. `safe` is enough."""

    certain: int
    likely: int
    safe: int


class Timing:
    """Ports are spelled as `Port` prints them. What `own` lacks comes from `relative`, and is never firm."""

    def __init__(
        self,
        habits: Mapping[str, Habit],
        distances: Mapping[str, Mapping[str, Distance]],
        relative: "Timing | None" = None,
    ) -> None:
        self.habits: Mapping[str, Habit] = {**relative.habits, **habits} if relative else habits
        self.distances, self._relative = distances, relative

    def is_variable(self, operation: str) -> bool | None:
        habit = self.habits.get(operation)
        return habit.variable if habit else None

    def latency(self, source: Port, sink: Port) -> Latency:
        seen = self.distances.get(str(source), {})
        own = seen.get(str(sink))
        firm = [each.cycles for name, each in seen.items() if each.firm and _use(name) == _use(str(sink))]
        reads = [each.cycles for name, each in seen.items() if _use(name) != "overwrite"]
        if own and own.firm:
            is_trivial = sink.writes and own.cycles < _LEAST_OVERWRITE
            return Latency(0 if sink.writes else own.cycles, 0 if is_trivial else own.cycles, own.cycles)
        if sink.writes:
            found = Latency(0, 0, max([*firm, min(reads, default=0) - _QUICKEST_RESULT, 0]))
        else:
            found = Latency(min(reads) if firm else 0, min(firm, default=0), max([*firm, _UNKNOWN]))
        if self._relative:
            _, likely, safe = self._relative.latency(source, sink)
            found = Latency(min(found.certain, safe), min(max(found.likely, likely), safe), safe)
            if sink.writes or not own or own.cycles <= safe or not firm:
                return Latency(*(min(cycles, own.cycles) for cycles in found)) if own else found
        if not own:
            return found
        safe = min(found.safe, own.cycles) if sink.writes or self._relative else own.cycles
        return Latency(min(found.certain, safe), min(found.likely, safe), safe)

    def reach(self, source: Port) -> int:
        """No sink needs more."""
        seen = self.distances.get(str(source), {})
        cycles = [each.cycles for name, each in seen.items() if each.firm or _use(name) != "overwrite"]
        return max([*cycles, _UNKNOWN * source.writes, self._relative.reach(source) if self._relative else 0])


def _use(sink: str) -> str:
    return "overwrite" if ":w" in sink else "guard" if sink.endswith("@") else "read"


def processor(arch: str) -> str:
    """A target's variants run on the same pipelines."""
    return arch.rstrip("af")


@cache
def for_target(arch: str) -> Timing:
    name = processor(arch)
    relative = for_target(RELATIVES[name]) if name in RELATIVES else None
    path = FOLDER / f"{name}.json"
    if not path.exists():
        return Timing({}, {}, relative)
    try:
        return loads(path.read_text(encoding="utf-8"), relative)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise FormatError(f"{path}: damaged latency file: {error}") from None


def loads(text: str, relative: Timing | None = None) -> Timing:
    data = json.loads(text)
    if data["format"] != FORMAT:
        raise ValueError(f"its format is {data['format']}, and not {FORMAT}")
    habits = {name: Habit(bool(row[0]), row[1], bool(row[2])) for name, row in data["operations"].items()}
    distances = {
        source: {
            sink: Distance(int(cycles.rstrip("?")), not cycles.endswith("?"))
            for cycles, sinks in groups.items()
            for sink in sinks.split()
        }
        for source, groups in data["latencies"].items()
    }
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
