"""Allocates the named registers of one routine. It never spills, and never adds a move."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from gpuasm.program import liveness
from gpuasm.program.allocation import placement
from gpuasm.program.allocation.accesses import Accesses
from gpuasm.program.allocation.lifetimes import Lifetimes, Stretch
from gpuasm.program.allocation.placement import Claim, NoRoomError
from gpuasm.program.allocation.rules import AllocationError, Mention, Rules, Variable
from gpuasm.program.routine import Routine

_SHOWN_NAMES = 40


class Surroundings(NamedTuple):
    """What other code needs, as masks of the routine's layout."""

    #: The registers that a caller may be keeping.
    kept: int
    #: The registers that a call out of the routine may overwrite.
    clobbered: int
    #: By variable, the registers that it must not get.
    avoided: Mapping[int, int]


class Allocator:
    """Finds each name's lifetime, then places it. `errors` has the mistakes that no placement can mend."""

    def __init__(
        self, routine: Routine, rules: Rules, variables: Mapping[int, Variable], mentions: Sequence[Mention]
    ) -> None:
        self.routine, self.rules = routine, rules
        self._variables = variables
        self._accesses = Accesses(routine, rules, variables, mentions)
        #: What the routine does with physical registers.
        self.physical = self._accesses.physical
        self.errors = self._accesses.errors
        #: For each name, the first read of a register that nothing has written.
        self.unwritten: list[AllocationError] = []
        self._lifetimes = Lifetimes(routine, self._accesses)
        self._lives: defaultdict[int, dict[int, list[Stretch]]] = defaultdict(dict)
        self._in_file = self.physical.layout.in_file
        self._follow_cells()
        self._guard_provided_names()

    def _follow_cells(self) -> None:
        layout = self.physical.layout
        reported = set()
        per_lane = {file for file in layout.files if layout.file_mask(file) & self.physical.per_lane}
        for (number, step), history in self._accesses.histories.items():
            variable = self._variables[number]
            index = self._lifetimes.unwritten_read(history)
            if index is not None and number not in reported:
                reported.add(number)
                what = f"register {step} of {variable.name}" if variable.size > 1 else variable.name
                self.unwritten.append(AllocationError(f"{what} is read before any write", index, number))
            is_shared = variable.file in self.rules.shared_files
            life = self._lifetimes.of(history, is_per_lane=variable.file in per_lane, is_shared=is_shared)
            self._lives[number][step] = life

    def _guard_provided_names(self) -> None:
        """Only a line that uses such a name may change what a later use of it reads."""
        reported = set()
        for bit, ((number, _), history) in self._accesses.provided.items():
            writers = [index for index, mask in enumerate(self.physical.written) if mask >> bit & 1]
            index = self._lifetimes.first_intruder(history, writers)
            if index is not None and number not in reported:
                reported.add(number)
                register, name = self.physical.layout.names[bit], self._variables[number].name
                problem = f"this overwrites {register}, which holds {name} for a later line"
                advice = f"use another register, or write to {name} by that name"
                self.errors.append(AllocationError(f"{problem}; {advice}", index))

    def allocate(self, around: Surroundings) -> dict[int, int]:
        """The first register of each variable that is not pinned. Raises `AllocationError`."""
        by_file = defaultdict(list)
        for number, variable in self._variables.items():
            if not variable.is_pinned:
                by_file[variable.file].append(number)
        live = liveness.live(self.routine.graph, self.physical) if by_file else []
        firsts: dict[int, int] = {}
        for file, numbers in by_file.items():
            firsts |= self._allocate_file(file, numbers, live, around)
        return firsts

    def _allocate_file(
        self, file: str, numbers: Sequence[int], live: Sequence[int], around: Surroundings
    ) -> dict[int, int]:
        usable = self.rules.usable[file] & ~self._in_file(around.kept, file)
        claims = [self._claim(each, usable, around.avoided.get(each, 0)) for each in numbers]
        taken = self._taken(file, live)
        pressures = placement.pressures(claims, taken)
        most = max(pressures)
        if most > usable.bit_length():
            raise self._too_many(file, claims, taken, pressures.index(most), usable)
        least = _fewest_registers(most, usable, reduce(or_, taken))
        calls = [
            block.end - 1 for block in self.routine.graph.blocks if block.kind == "call" and block.escapes
        ]
        with_calls = list(taken)
        for index in calls:
            with_calls[2 * index + 1] |= self._in_file(around.clobbered, file)
        bankings = [each for each in self._accesses.bankings if each.spread.file == file]
        try:
            return placement.place(claims, with_calls, bankings, least)
        except NoRoomError as error:
            point = _worst_point(error.claim, pressures)
            raise self._no_room(error, calls) or self._too_many(file, claims, taken, point, usable) from None

    def _taken(self, file: str, live: Sequence[int]) -> list[int]:
        """The physical registers of a file that are not free, at each point."""
        in_file = {mask: self._in_file(mask, file) for mask in set(live)}
        taken = [in_file[mask] for mask in live for _ in range(2)]
        if file in self.rules.shared_files:
            parted = self._lifetimes.parted
            anywhere = reduce(or_, (mask for start, end in parted for mask in taken[start:end]), 0)
            for start, end in parted:
                taken[start:end] = [anywhere] * (end - start)
        return taken

    def _claim(self, number: int, usable: int, avoided: int) -> Claim:
        variable = self._variables[number]
        usable &= ~self._in_file(avoided, variable.file)
        starts = usable
        for step in range(1, variable.size):
            starts &= usable >> step
        aligned = -1
        for (step, multiple), index in self._accesses.alignments.get(number, {}).items():
            aligned &= sum(1 << first for first in range(-step % multiple, usable.bit_length(), multiple))
            if not aligned:
                problem = f"this operand must start at a multiple of {multiple}"
                raise AllocationError(
                    f"{problem}, which another use of {variable.name} rules out", index, number
                )
        return Claim(number, variable.size, self._lives.get(number, {}), starts & aligned)

    def _no_room(self, error: NoRoomError, calls: Collection[int]) -> AllocationError | None:
        """The error if banks or a call are why a name found no place, or else None."""
        name = self._variables[error.claim.variable].name
        if error.banking:
            problem = f"no free register for {name} lets the halves of this instruction use different banks"
            return AllocationError(problem, error.banking.instruction, error.claim.variable)
        for index in calls:
            if _registers_at(error.claim, 2 * index + 1):
                problem = f"{name} must outlast this call, and no free register is known to"
                return AllocationError(f"{problem}; pin it to one that does", index)
        return None

    def _too_many(
        self, file: str, claims: Sequence[Claim], taken: Sequence[int], point: int, usable: int
    ) -> AllocationError:
        counts = Counter[str]()
        for claim in claims:
            counts[self._variables[claim.variable].name] += _registers_at(claim, point)
        shown = [name if count == 1 else f"{name} ({count})" for name, count in counts.most_common() if count]
        if len(shown) > _SHOWN_NAMES:
            shown[_SHOWN_NAMES:] = [f"{len(shown) - _SHOWN_NAMES} more names"]
        layout = self.physical.layout
        if taken[point]:
            shown.append(layout.spell(taken[point] << layout.ranges[file][0]))
        needed, available = counts.total() + taken[point].bit_count(), usable.bit_count()
        problem = f"out of {file} registers: {needed} are live here, and there are {available}"
        if needed <= available:
            problem += ", but no aligned row of them stays free for long enough"
        return AllocationError(f"{problem}; live are {', '.join(shown)}", point // 2)


def _fewest_registers(pressure: int, usable: int, physical: int) -> int:
    """How many registers, from 0 up, it takes to cover the `physical` ones and to hold `pressure` values."""
    count = physical.bit_length()
    while count < usable.bit_length():
        below = (1 << count) - 1
        if ((usable | physical) & below).bit_count() >= pressure:
            break
        count += 1
    return count


def _registers_at(claim: Claim, point: int) -> int:
    return sum(any(start <= point < end for start, end in each) for each in claim.lifetimes.values())


def _worst_point(claim: Claim, pressures: Sequence[int]) -> int:
    points = (
        point for each in claim.lifetimes.values() for start, end in each for point in range(start, end)
    )
    return max(points, key=pressures.__getitem__, default=0)
