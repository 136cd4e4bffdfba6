"""Finds the least distance that ptxas leaves between each two ports, over a sample of cubins."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gpuasm.analysis.records import Routine
from gpuasm.elf.reader import Elf
from gpuasm.isa.errors import FormatError
from gpuasm.nvidia import cubin
from gpuasm.nvidia.program import Reader
from gpuasm.nvidia.routines import routines
from gpuasm.nvidia.timing import Distance, Habit, Timing

#: One module in this many is never mined, so that the checker can be measured on code it has not seen.
HELD_OUT = 5
#: Cycles searched after a register is written, and after one is read.
_RESULT_REACH, _SOURCE_REACH = 40, 16
#: A distance is firm when it is the least in this many routines, of this many modules.
_FIRM_ROUTINES, _FIRM_MODULES = 12, 3
#: What the native search counts for a stall of 0.
_DRAINED = 64


@dataclass(slots=True)
class _Least:
    cycles: int
    routines: int = 0
    modules: set[Path] = field(default_factory=set)


@dataclass(frozen=True, slots=True)
class Mined:
    timing: Timing
    modules: int
    instructions: int


def is_held_out(path: Path) -> bool:
    return _hash(path.name) % HELD_OUT == 0


def cubins(folder: Path) -> dict[str, list[Path]]:
    """The cubins below a folder, by processor, in an order that depends on their names alone."""
    found = defaultdict(list)
    for path in sorted(folder.rglob("*.cubin"), key=lambda path: (_hash(path.name), path)):
        with path.open("rb") as file:
            try:
                found[cubin.processor(Elf(file.read(64)).header)].append(path)
            except FormatError as error:
                raise FormatError(f"{path}: {error}") from None
    return dict(found)


def mine(paths: Sequence[Path], budget: int, progress: Callable[[int, int], None] = lambda *_: None) -> Mined:
    """Reads about `budget` instructions, spread over the modules of one processor that are not held out.

    A first pass tells which operations have a variable latency, and a second measures the others.
    """
    sample = list(_sample([path for path in paths if not is_held_out(path)], budget))
    habits = _habits([routine for _, routine in sample], lambda done: progress(done, 2 * len(sample)))
    timing = Timing(habits, {})
    readers = {routine.codec: Reader(routine.codec, timing.is_variable) for _, routine in sample}
    names: dict[tuple[Reader, int], str] = {}
    least: dict[tuple[str, str], _Least] = {}
    for done, (path, routine) in enumerate(sample, len(sample)):
        progress(done, 2 * len(sample))
        reader = readers[routine.codec]
        for source, sink, cycles in reader.read(routine).code.closest(_RESULT_REACH, _SOURCE_REACH):
            for port in (source, sink):
                if (reader, port) not in names:
                    names[reader, port] = str(reader.port(port))
            pair = names[reader, source], names[reader, sink]
            if (known := least.get(pair)) is None or cycles < known.cycles:
                known = least[pair] = _Least(cycles)
            if cycles == known.cycles:
                known.routines += 1
                known.modules.add(path)
    instructions = sum(len(routine.code) for _, routine in sample) // cubin.INSTRUCTION_SIZE
    return Mined(Timing(habits, _distances(least)), len({path for path, _ in sample}), instructions)


def _hash(name: str) -> int:
    return zlib.crc32(name.encode(errors="surrogateescape"))


def _sample(paths: Sequence[Path], budget: int) -> Iterator[tuple[Path, Routine]]:
    """Each module gets an equal share of what the smaller ones leave. Its kernels are often much alike."""
    left = budget * cubin.INSTRUCTION_SIZE
    for number, path in enumerate(sorted(paths, key=lambda path: path.stat().st_size)):
        share = left // (len(paths) - number)
        try:
            found = routines(path.read_bytes())
        except FormatError as error:
            raise FormatError(f"{path}: {error}") from None
        for routine in sorted(found, key=lambda routine: _hash(routine.name)):
            if share <= 0:
                break
            share, left = share - len(routine.code), left - len(routine.code)
            yield path, routine


def _habits(sample: Sequence[Routine], progress: Callable[[int], None]) -> dict[str, Habit]:
    readers = {routine.codec: Reader(routine.codec, lambda _: False) for routine in sample}
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    stalls: dict[str, int] = {}
    for done, routine in enumerate(sample):
        progress(done)
        reader = readers[routine.codec]
        for number, uses, results, written, read, stall in reader.decode(routine).habits():
            name = reader.operations[number]
            totals[name].update(uses=uses, results=results, written=written, read=read)
            stalls[name] = min(stall, stalls.get(name, stall))
    return {
        name: Habit(
            variable=total["written"] + total["read"] > 0,
            stall=stalls[name] % _DRAINED,
            signals=not total["results"] and 2 * total["written"] > total["uses"],
        )
        for name, total in totals.items()
    }


def _distances(least: dict[tuple[str, str], _Least]) -> dict[str, dict[str, Distance]]:
    distances: dict[str, dict[str, Distance]] = defaultdict(dict)
    for (source, sink), each in least.items():
        firm = each.routines >= _FIRM_ROUTINES and len(each.modules) >= _FIRM_MODULES
        distances[source][sink] = Distance(each.cycles, firm)
    return dict(distances)
