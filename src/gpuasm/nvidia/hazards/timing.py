"""A target's latencies, as mined from compiler output, and what follows from them for any two ports.

The least distance that ptxas leaves between two ports is safe. It is also needed only if it is *firm*: met
so often that the compiler was plainly waiting for it. A thinly sampled distance reads too high.
"""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gpuasm.errors import FormatError
from gpuasm.nvidia.hazards.program import Port
from gpuasm.nvidia.isa.operations import Habit, is_matrix

FORMAT = 1
FOLDER = Path(__file__).with_name("latencies")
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
_UNKNOWN = 15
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


class Distance(NamedTuple):
    cycles: int
    firm: bool


class Latency(NamedTuple):
    """Fewer cycles than `certain` are an error, and fewer than `likely` a warning. `safe` is enough."""

    certain: int
    likely: int
    safe: int


class Timing:
    """Ports are spelled as `Port` prints them. What a processor lacks comes from its `relative`."""

    def __init__(
        self,
        habits: Mapping[str, Habit],
        distances: Mapping[str, Mapping[str, Distance]],
        relative: "Timing | None" = None,
    ) -> None:
        self.habits: dict[str, Habit] = {**(relative.habits if relative else {}), **habits}
        self.distances, self._relative = distances, relative
        #: Remembered here, because each module's checker asks again.
        self.latency, self.reach = cache(self._latency), cache(self._reach)

    def _latency(self, source: Port, sink: Port) -> Latency:
        seen, use = self.distances.get(str(source), {}), use_of(str(sink))
        own, alike = seen.get(str(sink)), [each for name, each in seen.items() if use_of(name) == use]
        found = (_overwrite if sink.writes else self._read)(str(source), str(sink), seen, alike)
        if self._relative and not (own and own.firm):
            certain, likely, safe = self._relative.latency(source, sink)
            least = min((each.cycles for each in alike), default=None)
            if not any(each.firm for each in alike):
                certain, likely = min(certain, least or certain), min(likely, least or likely)
                found = Latency(_with_margin(certain), likely, 0)
            # Where this chip was never seen to be as quick as its relative, it may be slower.
            found = found._replace(safe=max(safe, found.likely, 0 if sink.writes else least or 0))
        return Latency(*(min(cycles, own.cycles) for cycles in found)) if own else found

    def _read(self, source: str, sink: str, seen: Mapping[str, Distance], alike: list[Distance]) -> Latency:
        if not (firm := sorted(each.cycles for each in alike if each.firm)):
            thin = sorted(each.cycles for each in alike)
            is_shared = thin and thin.count(thin[0]) >= _SHARED_BY
            return Latency(0, thin[0] if is_shared else 0, ceiling(source, seen))
        least, usual = min(each.cycles for each in alike), max(firm, key=firm.count)
        own, floor = seen.get(sink), min(least, _ARITHMETIC) if least in firm else 0
        if own and (own.firm or own.cycles == firm[0]):
            shared = max([usual, *(cycles for cycles in firm if firm.count(cycles) >= _SHARED_BY)])
            likely = min(own.cycles, shared)
            bound = min(likely, usual + 1)
            floor = likely if likely == firm[0] <= _ARITHMETIC else floor
        else:
            # The source may have met only slow sinks, so ask how soon this one takes any other's result.
            others = [each[sink].cycles for each in self.distances.values() if sink in each]
            likely, bound = firm[0] if own else least, min(least, min(others, default=0))
        if not (source.endswith(":wR") and sink.endswith(":rR")) or f"{source}+" in self.distances:
            floor = 0  # the halves of wide operands are due at times that a sample may miss
        return Latency(max(_with_margin(bound), floor), likely, ceiling(source, seen))

    def _reach(self, source: Port) -> int:
        """No sink needs more."""
        seen = self.distances.get(str(source), {})
        firm = [each.cycles for each in seen.values() if each.firm]
        own = ceiling(str(source), seen) if source.writes else max(firm, default=0)
        return max(own, self._relative.reach(source) if self._relative else 0)


def _with_margin(cycles: int) -> int:
    """No result that was always seen to take longer is ready in the very next cycle."""
    return max(cycles - _MARGIN, min(cycles, 2))


def _overwrite(source: str, sink: str, seen: Mapping[str, Distance], alike: list[Distance]) -> Latency:
    """Outside matrix multiplies, a gap before an overwrite may be no more than a pipeline's pace."""
    firm = [each.cycles for each in alike if each.firm]
    reads = [each.cycles for name, each in seen.items() if use_of(name) != use_of(sink)]
    result = min(reads, default=ceiling(source, seen)) if ":w" in source else 0
    likely = min(each.cycles for each in alike) if firm and is_matrix(source) else 0
    return Latency(0, likely, max([*firm, result - QUICKEST_RESULT, 0]))


def ceiling(source: str, seen: Mapping[str, Distance]) -> int:
    """What is taken to be enough for any reader of a result, given the distances to its other sinks."""
    reads = [each.cycles for name, each in seen.items() if use_of(name) != "overwrite"]
    unknown = _UNKNOWN_MATRIX if is_matrix(source) else _UNKNOWN
    return max([*(each.cycles for each in seen.values() if each.firm), min(reads, default=0), unknown])


def use_of(sink: str) -> str:
    """Sinks of one use have much the same latencies."""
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
    habits = {
        name: Habit(bool(row[0]), int(row[1]), *map(bool, row[2:]))
        for name, row in data["operations"].items()
    }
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
