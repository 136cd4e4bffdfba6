"""Finds the least distance that ptxas leaves between each two ports, over a sample of cubins."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path

from gpuasm.nvidia.binary import cubin
from gpuasm.nvidia.binary.decoded import Catalog
from gpuasm.nvidia.binary.lift import SassRoutine
from gpuasm.nvidia.hazards.pipeline import Pipeline
from gpuasm.nvidia.hazards.timeline import Timeline
from gpuasm.nvidia.hazards.timing import QUICKEST_RESULT, Distance, Habit, Timing, ceiling, use_of, writes
from gpuasm.nvidia.isa.operations import facts_of, mnemonic_of
from gpuasm.program.routine import Routine
from gpuasm.solver.latencies.sample import Function, pick

#: Cycles searched after a register is written, and after one is read.
_RESULT_REACH, _SOURCE_REACH = 40, 16
#: A distance is firm when it is the least in this many routines, of this many modules.
_FIRM_ROUTINES, _FIRM_MODULES = 12, 3
#: What the native search counts for a stall of 0.
_DRAINED = 64
_PASSES = 2
#: Stands for the module of a probe.
_PROBES = Path()

Sample = Iterable[Function]
#: A source and a sink, as `Catalog.port` spells them.
Pair = tuple[str, str]


@dataclass(slots=True)
class _Least:
    cycles: int
    has_barriers: bool
    routines: int = 0
    modules: set[Path] = field(default_factory=set)
    #: Whether a probe, which has nothing else to do, waits just this long.
    probed: bool = False


@dataclass(frozen=True, slots=True)
class Mined:
    timing: Timing
    modules: int
    instructions: int


def mine(
    paths: Sequence[Path],
    budget: int,
    probes: Sequence[Routine] = (),
    progress: Callable[[int, int], None] = lambda *_: None,
) -> Mined:
    """Reads about `budget` instructions, spread over the modules of one processor that are not held out.

    One pass tells which operations have a variable latency, and a second measures the distances. `probes`
    add those after matrix multiplies.
    """
    sample = list(pick(paths, budget))
    steps = count()

    def each_routine() -> Iterator[Function]:
        for function in sample:
            progress(next(steps), _PASSES * len(sample))
            yield function

    habits = _habits(each_routine())
    least = _closest(each_routine(), habits)
    _add_probes([Function(_PROBES, routine) for routine in probes], habits, least)
    distances = _distances(least)
    # Barriers stay optional only if some function did without them.
    unbarred = [source for (source, _), each in least.items() if writes(source) and not each.has_barriers]
    bare = {facts_of(source).read_queue for source in unbarred}
    for name, habit in habits.items():
        habits[name] = habit._replace(optional=habit.optional and facts_of(name).read_queue in bare)
    instructions = sum(len(routine.data) for _, routine in sample) // cubin.INSTRUCTION_SIZE
    return Mined(Timing(habits, distances), len({path for path, _ in sample}), instructions)


def _timelines(sample: Sample, habits: Mapping[str, Habit]) -> Iterator[tuple[Path, Timeline]]:
    pipelines: dict[Catalog, Pipeline] = {}
    for path, routine in sample:
        # A copy is decoded, so that the sample does not keep all of its decoded functions in memory.
        copy = routine.with_data(routine.data)
        assert isinstance(copy, SassRoutine)
        catalog = copy.decoded.catalog
        if catalog not in pipelines:
            pipelines[catalog] = Pipeline(catalog, Timing(habits, {}))
        yield path, Timeline(copy, pipeline=pipelines[catalog])


def _habits(sample: Sample) -> dict[str, Habit]:
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    stalls: dict[str, int] = {}
    for _, timeline in _timelines(sample, {}):
        for number, uses, results, written, read, stall in timeline.native.tallies():
            name = timeline.decoded.catalog.operations[number]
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
            optional=total["barriers"] > 0 and facts_of(name).has_unequal_unit,
        )
        for name, total in totals.items()
    }


def _closest(sample: Sample, habits: Mapping[str, Habit]) -> dict[Pair, _Least]:
    """Where a pair is met both without barriers and with them, only the first tells its fixed latency."""
    least: dict[Pair, _Least] = {}
    for path, timeline in _timelines(sample, habits):
        name = timeline.pipeline.port
        for source, sink, cycles, barriers in timeline.native.closest(partial(_reach, timeline.pipeline)):
            pair = name(source), name(sink)
            known = least.get(pair)
            if known is None or (barriers, cycles) < (known.has_barriers, known.cycles):
                known = least[pair] = _Least(cycles, barriers)
            if (barriers, cycles) == (known.has_barriers, known.cycles):
                known.routines += 1
                known.modules.add(path)
    return least


def _reach(pipeline: Pipeline, port: int) -> int:
    return _RESULT_REACH if writes(pipeline.port(port)) else _SOURCE_REACH


def _add_probes(probes: Sequence[Function], habits: dict[str, Habit], least: dict[Pair, _Least]) -> None:
    """Takes from the probes only what they were built to show."""
    probed, mined = _habits(probes), dict(habits)
    for name in [name for name in probed if facts_of(name).is_matrix]:
        # Where libraries give some multiplies barriers, they may give them to those that they lack as well.
        alike = [habit for other, habit in mined.items() if mnemonic_of(other) == mnemonic_of(name)]
        habit = mined.get(name) or max(alike, default=probed[name])
        habits[name] = habit._replace(stall=min(probed[name].stall, mined.get(name, probed[name]).stall))
    for (source, sink), each in _closest(probes, probed).items():
        is_shown = facts_of(source).is_matrix and writes(source) and use_of(sink) == "read"
        if is_shown and each.cycles <= least.get((source, sink), each).cycles:
            least[source, sink] = _Least(each.cycles, each.has_barriers, probed=True)


def _distances(least: Mapping[Pair, _Least]) -> dict[str, dict[str, Distance]]:
    """A copied idiom makes one distance frequent by chance. A real latency recurs for other sinks of its
    source, and for other sources of its sink."""
    frequent = {
        pair: each.cycles
        for pair, each in least.items()
        if each.routines >= _FIRM_ROUTINES and len(each.modules) >= _FIRM_MODULES
    }
    sinks, sources = defaultdict(set), defaultdict(set)
    for (source, sink), cycles in frequent.items():
        sinks[source, cycles].add(mnemonic_of(sink))
        sources[sink, cycles].add(mnemonic_of(source))
    distances: dict[str, dict[str, Distance]] = defaultdict(dict)
    for (source, sink), each in least.items():
        recurs = len(sinks[source, each.cycles]) > 1 and len(sources[sink, each.cycles]) > 1
        is_chain = mnemonic_of(source) == mnemonic_of(sink) and facts_of(source).is_matrix
        firm = each.probed or ((source, sink) in frequent and (recurs or is_chain or each.cycles == 1))
        distances[source][sink] = Distance(each.cycles, firm)
    telling = {source: _telling(source, seen) for source, seen in distances.items()}
    return {source: kept for source, kept in telling.items() if kept}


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
