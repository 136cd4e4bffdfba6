"""Finds the waits and stalls of SASS that hold a warp for longer than its registers need.

The checker knows what is needed. So a wait is taken out, or a stall cut, on a copy of the function's
timeline, and the checker tells where it is first missed.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from gpuasm.isa.control import Control
from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE
from gpuasm.nvidia.binary.lift import SassRoutine
from gpuasm.nvidia.hazards.timeline import SCOREBOARD_DELAY, Timeline
from gpuasm.nvidia.isa import control
from gpuasm.nvidia.isa.control import SCOREBOARDS
from gpuasm.nvidia.isa.facts import Facts
from gpuasm.nvidia.isa.registers import LAYOUT

#: A stall is reported only if it is too long by at least this many cycles.
_WORTHWHILE = 4
#: ptxas also gives shorter stalls for reasons of pace that the checker does not know.
_LONG_STALL = 8
#: ptxas lets a predicate settle within so many lines of its writer, whoever reads it.
_NEAR = 2
_PREDICATES = LAYOUT.file_mask("P") | LAYOUT.file_mask("UP")
_SCHEDULING = sum(control.FIELDS.values())


def strict_waits(routine: SassRoutine) -> dict[int, str]:
    if routine.decoded.undecoded():
        return {}
    search = _Search(routine)
    found = defaultdict[int, list[str]](list)
    for index, message in (*search.early_waits(), *search.shared_scoreboards(), *search.long_stalls()):
        found[index].append(message)
    return {index: "; ".join(messages) for index, messages in found.items()}


class _Search:
    def __init__(self, routine: SassRoutine) -> None:
        self._routine = routine
        self._words = [int.from_bytes(routine.bytes_of(index), "little") for index in range(routine.count)]
        fields = [word & _SCHEDULING for word in self._words]
        known = {each: control.read(each) for each in set(fields)}
        self._controls = list(map(known.__getitem__, fields))
        self._pure = set(routine.decoded.find(_is_pure))

    def early_waits(self) -> Iterator[tuple[int, str]]:
        """Waits that could come later, past lines that only compute."""
        windows = {index: self._windows(index, own) for index, own in self._doubtful_waits()}
        missed = self._missed({index: _mask(own) for index, own in windows.items()})
        # A wait that is missed at once goes back in, so that its absence hides no other.
        needless = {index: _mask(own) & ~missed[index] for index, own in windows.items()}
        missed = self._missed(needless)
        for index, own in sorted(windows.items()):
            for scoreboard, end in own.items():
                if not needless[index] >> scoreboard & 1:
                    continue
                first = next((each for each in range(index, end) if missed[each] >> scoreboard & 1), end)
                if first > index + 1:
                    yield index, f"nothing needs scoreboard {scoreboard} before {self._name(first)}"

    def shared_scoreboards(self) -> Iterator[tuple[int, str]]:
        """Waits that take in a later load only because it counts on the same scoreboard."""
        used = {each for fields in set(self._controls) for each in _counted_on(fields)}
        spare = next((number for number in range(SCOREBOARDS) if number not in used), None)
        if spare is None:
            return
        usage, head = self._routine.usage, self._routine.decoded.head
        for block in self._routine.graph.blocks:
            loads = defaultdict[int, list[int]](list)
            for index in range(block.first, block.end):
                fields = self._controls[index]
                for scoreboard in _members(fields.wait_mask):
                    waited = loads.pop(scoreboard, [])
                    touched = usage.read[index] | usage.written[index]
                    is_needed = [bool(usage.written[each] & touched) for each in waited]
                    if index in self._pure and any(is_needed) and not is_needed[-1]:
                        later = f"{self._name(waited[-1])}, whose result this line does not use"
                        yield index, f"scoreboard {scoreboard} also counts {later}; {spare} is free"
                if fields.write_barrier is not None and head(index).facts.touches_memory:
                    loads[fields.write_barrier].append(index)

    def long_stalls(self) -> Iterator[tuple[int, str]]:
        """Stalls between two lines that only compute, where no result takes so long."""
        timeline, controls, written = Timeline(self._routine), self._controls, self._routine.usage.written
        needed = {}
        for index in self._pure:
            if controls[index].stall < _LONG_STALL or index + 1 not in self._pure:
                continue
            follows_predicate = any(mask & _PREDICATES for mask in written[max(index - _NEAR, 0) : index])
            if not (follows_predicate or timeline.habit(index).variable):
                needed[index] = max(timeline.habit(index).stall, SCOREBOARD_DELAY)
                timeline.native.reschedule(index, _pack(control.write(0, controls[index]._replace(stall=1))))
        if not needed:
            return
        for each in timeline.tight(to_schedule=True):
            slack = sum(controls[index].stall for index in each.path[:-1]) - each.latency.safe
            for index in needed.keys() & each.path[:-1]:
                needed[index] = max(needed[index], controls[index].stall - slack)
        for index, cycles in sorted(needed.items()):
            if controls[index].stall - cycles >= _WORTHWHILE:
                yield index, f"it stalls for {controls[index].stall} cycles, and {cycles} would do"

    def _doubtful_waits(self) -> Iterator[tuple[int, list[int]]]:
        """The lines that only compute, each with the scoreboards that hold none of its registers."""
        usage = self._routine.usage
        # By scoreboard, the registers that unfinished lines will write, and those that they will read.
        results, sources = [0] * SCOREBOARDS, [0] * SCOREBOARDS
        for index, fields in enumerate(self._controls):
            if fields.wait_mask:
                waited, touched = _members(fields.wait_mask), usage.read[index] | usage.written[index]
                doubtful = [
                    each
                    for each in waited
                    if not (results[each] & touched or sources[each] & usage.written[index])
                ]
                if doubtful and index in self._pure:
                    yield index, doubtful
                for scoreboard in waited:
                    results[scoreboard] = sources[scoreboard] = 0
            if fields.write_barrier is not None and fields.write_barrier < SCOREBOARDS:
                results[fields.write_barrier] |= usage.written[index]
            if fields.read_barrier is not None and fields.read_barrier < SCOREBOARDS:
                sources[fields.read_barrier] |= usage.read[index]

    def _windows(self, index: int, scoreboards: list[int]) -> dict[int, int]:
        """For each scoreboard, the first line past which the wait of this one cannot move."""
        graph = self._routine.graph
        found = {}
        last = graph.blocks[graph.block_of(index)].end - 1
        for scoreboard in scoreboards:
            end = index
            while end < last and end in self._pure and scoreboard not in _counted_on(self._controls[end]):
                end += 1
                if self._controls[end].wait_mask >> scoreboard & 1:
                    break
            found[scoreboard] = end
        return found

    def _missed(self, removed: Mapping[int, int]) -> dict[int, int]:
        """With these masks of waits taken out, the scoreboards that would mend each line."""
        found = defaultdict[int, int](int)
        if not any(removed.values()):
            return found
        timeline = Timeline(self._routine)
        lowest = control.WAIT_MASK & -control.WAIT_MASK
        for index, mask in removed.items():
            timeline.native.reschedule(index, _pack(self._words[index] & ~(mask * lowest)))
        for race in timeline.races(to_schedule=True):
            found[race.consumer] |= race.scoreboards
        return found

    def _name(self, index: int) -> str:
        return f"the `{self._routine.mnemonic(index)}` at {self._routine.address_of(index):#x}"


def _is_pure(about: Facts) -> bool:
    return about.is_pure and not about.waits_by_operand


def _counted_on(fields: Control) -> tuple[int | None, int | None]:
    return fields.read_barrier, fields.write_barrier


def _members(mask: int) -> list[int]:
    return [number for number in range(SCOREBOARDS) if mask >> number & 1] if mask else []


def _mask(scoreboards: Mapping[int, int]) -> int:
    return sum(1 << number for number in scoreboards)


def _pack(word: int) -> bytes:
    return word.to_bytes(INSTRUCTION_SIZE, "little")
