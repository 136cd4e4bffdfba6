"""Finds the least distance that ptxas leaves between each two ports, over a sample of cubins."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import count, islice
from pathlib import Path

from gpuasm.analysis.records import Routine
from gpuasm.elf.reader import Elf
from gpuasm.isa.codec import Codec
from gpuasm.isa.errors import FormatError
from gpuasm.nvidia import cubin
from gpuasm.nvidia.operations import QUEUES, UNEQUAL_UNITS, Habit, Queues, mnemonic
from gpuasm.nvidia.pipeline import Race
from gpuasm.nvidia.program import Reader
from gpuasm.nvidia.registers import LAYOUT
from gpuasm.nvidia.routines import routines
from gpuasm.nvidia.timing import QUICKEST_RESULT, Distance, Timing, ceiling, use_of

#: One module in this many is never mined, so that the checker can be measured on code it has not seen.
HELD_OUT = 5
#: Cycles searched after a register is written, and after one is read.
_RESULT_REACH, _SOURCE_REACH = 40, 16
#: A distance is firm when it is the least in this many routines, of this many modules.
_FIRM_ROUTINES, _FIRM_MODULES = 12, 3
#: What the native search counts for a stall of 0.
_DRAINED = 64
_PASSES = 3

Sample = Iterable[tuple[Path, Routine]]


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

    One pass tells which operations have a variable latency, one which of those read uniform registers at
    once, and the last measures the distances.
    """
    sample = list(_sample([path for path in paths if not is_held_out(path)], budget))
    steps = count()

    def each_routine() -> Iterator[tuple[Path, Routine]]:
        for pair in sample:
            progress(next(steps), _PASSES * len(sample))
            yield pair

    habits = _habits(each_routine())
    prompt = _prompt(islice(each_routine(), None, None, 2), habits)
    habits = {name: habit._replace(prompt=mnemonic(name) in prompt) for name, habit in habits.items()}
    distances = _distances(_closest(each_routine(), habits))
    # Barriers stay optional only if some function did without them.
    timed = {_unit(source) for source in distances if ":w" in source}
    for name, habit in habits.items():
        habits[name] = habit._replace(optional=habit.optional and _unit(name) in timed)
    instructions = sum(len(routine.code) for _, routine in sample) // cubin.INSTRUCTION_SIZE
    return Mined(Timing(habits, distances), len({path for path, _ in sample}), instructions)


def _unit(operation: str) -> str:
    return QUEUES.get(mnemonic(operation), Queues()).reads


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


def _readers(sample: Sample, habits: Mapping[str, Habit]) -> Iterator[tuple[Path, Routine, Reader]]:
    readers: dict[Codec, Reader] = {}
    for path, routine in sample:
        if routine.codec not in readers:
            readers[routine.codec] = Reader(routine.codec, habits)
        yield path, routine, readers[routine.codec]


def _habits(sample: Sample) -> dict[str, Habit]:
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    stalls: dict[str, int] = {}
    for _, routine, reader in _readers(sample, {}):
        for number, uses, results, written, read, stall in reader.decode(routine).habits():
            name = reader.operations[number]
            total = totals[name]
            total["uses"] += uses
            total["results"] += results
            total["written"] += written
            total["barriers"] += written + read
            stalls[name] = min(stall, stalls.get(name, stall))
    return {
        name: Habit(
            variable=total["barriers"] > 0,
            stall=stalls[name] % _DRAINED,
            signals=not total["results"] and 2 * total["written"] > total["uses"],
            optional=total["barriers"] > 0 and _unit(name) in UNEQUAL_UNITS,
        )
        for name, total in totals.items()
    }


def _prompt(sample: Sample, habits: Mapping[str, Habit]) -> set[str]:
    """The mnemonics whose uniform registers ptxas overwrites with no wait for anything."""
    uniform, found = LAYOUT.file_mask("UR"), set()
    for _, routine, reader in _readers(sample, habits):
        code = reader.read(routine).code
        races = [
            race for race in map(Race._make, code.races()) if not (race.producer_writes or race.overtaken)
        ]
        if producers := [race.producer for race in races if uniform >> race.register & 1]:
            operations = code.operations()
            found |= {mnemonic(reader.operations[operations[index]]) for index in producers}
    return found


def _closest(sample: Sample, habits: Mapping[str, Habit]) -> dict[tuple[str, str], _Least]:
    name = cache(lambda reader, port: str(reader.port(port)))
    least: dict[tuple[str, str], _Least] = {}
    for path, routine, reader in _readers(sample, habits):
        for source, sink, cycles in reader.read(routine).code.closest(_RESULT_REACH, _SOURCE_REACH):
            pair = name(reader, source), name(reader, sink)
            if (known := least.get(pair)) is None or cycles < known.cycles:
                known = least[pair] = _Least(cycles)
            if cycles == known.cycles:
                known.routines += 1
                known.modules.add(path)
    return least


def _distances(least: Mapping[tuple[str, str], _Least]) -> dict[str, dict[str, Distance]]:
    """A copied idiom makes one distance frequent by chance. A real latency recurs for other sinks of its
    source, and for other sources of its sink."""
    frequent = {
        pair: each.cycles
        for pair, each in least.items()
        if each.routines >= _FIRM_ROUTINES and len(each.modules) >= _FIRM_MODULES
    }
    sinks, sources = defaultdict(set), defaultdict(set)
    for (source, sink), cycles in frequent.items():
        sinks[source, cycles].add(mnemonic(sink))
        sources[sink, cycles].add(mnemonic(source))
    distances: dict[str, dict[str, Distance]] = defaultdict(dict)
    for (source, sink), each in least.items():
        recurs = len(sinks[source, each.cycles]) > 1 and len(sources[sink, each.cycles]) > 1
        is_chain = mnemonic(source) == mnemonic(sink) and "MMA" in source
        firm = (source, sink) in frequent and (recurs or is_chain or each.cycles == 1)
        distances[source][sink] = Distance(each.cycles, firm)
    return {source: kept for source, seen in distances.items() if (kept := _telling(source, seen))}


def _telling(source: str, seen: dict[str, Distance]) -> dict[str, Distance]:
    """Leaves out the distances that change no latency: most thin ones, which only say what is safe anyway."""
    reads = {sink: each for sink, each in seen.items() if use_of(sink) != "overwrite"}
    overwrites = {sink: each for sink, each in seen.items() if sink not in reads}
    most, least = ceiling(source, seen), min((each.cycles for each in reads.values()), default=0)
    kept = {
        sink: each for sink, each in reads.items() if each.firm or each.cycles < most or each.cycles == least
    }
    needed = max([*(each.cycles for each in overwrites.values() if each.firm), least - QUICKEST_RESULT])
    if needed > 1:
        kept |= {sink: each for sink, each in overwrites.items() if each.firm or each.cycles < needed}
    return kept
