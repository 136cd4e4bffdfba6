"""Learns what each instruction does with each named register, from code that has stand-ins for the names."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from gpuasm.program.allocation.rules import AllocationError, Mention, Rules, Spread, Variable
from gpuasm.program.comparison.behaviour import Use
from gpuasm.program.routine import Routine

#: One register of a variable: the variable's number, and the register's position in it.
Cell = tuple[int, int]


class History:
    """The instructions that read and write one cell, by index and in order."""

    __slots__ = ("is_read_in_idle_lanes", "kills", "late_reads", "reads", "writes")

    def __init__(self) -> None:
        self.reads: list[int] = []
        #: The reads that may come after the instruction has begun to write.
        self.late_reads: list[int] = []
        self.writes: list[int] = []
        #: The writes that leave nothing of the old value.
        self.kills: list[int] = []
        self.is_read_in_idle_lanes = False


class Banking(NamedTuple):
    """One instruction's `Spread`, split into the cells to be placed and the registers that are `fixed`."""

    instruction: int
    spread: Spread
    cells: Sequence[Cell]
    fixed: Sequence[int]


class _Shape(NamedTuple):
    """What all instructions with the same bytes have in common."""

    #: The operands that start at each register.
    operands: Mapping[tuple[str, int], Sequence[Use]]
    #: The operands that have no field in the word.
    implicit: Sequence[Use]
    reads_late: bool
    spreads: Sequence[Spread]


class Accesses:
    """What a routine does with its named registers. A name of the wrong width goes into `errors`.

    `mentions` are in the order of the code.
    """

    def __init__(
        self, routine: Routine, rules: Rules, variables: Mapping[int, Variable], mentions: Iterable[Mention]
    ) -> None:
        self._routine, self._rules, self._variables = routine, rules, variables
        self._shapes: dict[bytes, _Shape] = {}
        self._trial = trial = routine.usage
        self._read = list(trial.read)
        self._written = list(trial.written)
        self._replaced = list(trial.replaced)
        self.shared_files = rules.shared_files
        self.errors: list[AllocationError] = []
        self.histories: defaultdict[Cell, History] = defaultdict(History)
        #: By the bit of each register with a provided name: a cell that it is, and such names' uses.
        self.provided: dict[int, tuple[Cell, History]] = {}
        #: By variable, then by a cell's position and its alignment: the instruction that requires it.
        self.alignments: defaultdict[int, dict[tuple[int, int], int]] = defaultdict(dict)
        self.bankings: list[Banking] = []
        #: By instruction that wakes lanes: the cells in which those lanes were noted.
        self.notes: defaultdict[int, list[Cell]] = defaultdict(list)
        for index, group in groupby(mentions, attrgetter("instruction")):
            self._add(index, list(group))

        named = 0
        for mask in {*self._read, *self._written}:
            named |= mask
        # No register has this bit, so liveness takes lanes that were noted there to sleep from the start.
        nowhere = 1 << len(trial.layout.names)
        wakes = {}
        for index, note in trial.wakes.items():
            physical_note = 0 if index in self.notes else note & self._read[index]
            wakes[index] = physical_note or nowhere
        #: What the code does with physical registers.
        self.physical = trial._replace(
            read=self._read, written=self._written, replaced=self._replaced, escaping=named, wakes=wakes
        )

    def _shape(self, index: int) -> _Shape:
        code = self._routine.bytes_of(index)
        if code not in self._shapes:
            instruction, uses = self._routine.instruction(index), self._rules.uses(code)
            operands = defaultdict(list)
            for use in uses:
                if use.field:
                    operands[use.file, use.first].append(use)
            implicit = [use for use in uses if not use.field]
            spreads = list(self._rules.spreads(instruction))
            self._shapes[code] = _Shape(
                dict(operands), implicit, self._rules.reads_late(instruction), spreads
            )
        return self._shapes[code]

    def _add(self, index: int, mentions: Sequence[Mention]) -> None:
        shape = self._shape(index)
        by_register = defaultdict(list)
        for mention in mentions:
            by_register[self._variables[mention.variable].file, mention.stand_in].append(mention)
        cells: dict[tuple[str, int], Cell] = {}
        stand_ins = 0
        for register, same in by_register.items():
            operands, mention = shape.operands.get(register, ()), same[0]
            if self._variables[mention.variable].is_pinned:
                self._add_pinned(index, same, operands)
                continue
            if not self._has_right_widths(same, operands):
                continue
            cells[register] = mention.variable, mention.first
            for use in operands:
                stand_ins |= self._mask(use)
                self._add_use(index, mention, use, shape.reads_late)
        for spread in shape.spreads:
            own = {cells[spread.file, number] for number in spread.numbers if (spread.file, number) in cells}
            fixed = [number for number in spread.numbers if (spread.file, number) not in cells]
            if own:
                self.bankings.append(Banking(index, spread, list(own), fixed))

        physical = [use for register, uses in shape.operands.items() if register not in cells for use in uses]
        for use in *physical, *shape.implicit:
            # A stand-in may lie inside a wide operand.
            stand_ins &= ~self._mask(use)
        for masks in self._read, self._written, self._replaced:
            masks[index] &= ~stand_ins

    def _add_pinned(self, index: int, mentions: Sequence[Mention], operands: Sequence[Use]) -> None:
        """A physical name may start at the same register, and have any width."""
        widths = {mention.width for mention in mentions}
        fitting = [use for use in operands if use.width in widths]
        if len(fitting) >= len(mentions):
            operands = fitting
        if not self._has_right_widths(mentions, operands):
            return
        for mention in mentions:
            if self._variables[mention.variable].is_provided:
                own = [use for use in operands if use.width == mention.width]
                for use in own or operands:
                    self._add_provided_use(index, mention, use)

    def _add_provided_use(self, index: int, mention: Mention, use: Use) -> None:
        first_bit = self._trial.layout.ranges[use.file][0] + use.first
        for step in range(use.width):
            cell = mention.variable, mention.first + step
            _, history = self.provided.setdefault(first_bit + step, (cell, History()))
            if "r" in use.access:
                history.reads.append(index)
            if "w" in use.access:
                history.writes.append(index)

    def _mask(self, use: Use) -> int:
        layout = self._trial.layout
        return layout.row_mask(use.file, use.first, use.width) if use.file in layout.files else 0

    def _has_right_widths(self, mentions: Sequence[Mention], operands: Sequence[Use]) -> bool:
        """The mentions are those that start at the operands' first register."""
        widths = {use.width for use in operands}
        if not widths or (len(mentions) == 1 and widths == {mentions[0].width}):
            return True
        for mention in mentions:
            variable = self._variables[mention.variable]
            if mention.is_element:
                fits = mention.first + max(widths) <= variable.size
                problem = f"{variable.name} has only {variable.size - mention.first} from here on"
                wrong = set() if fits else {max(widths)}
            else:
                explained = widths if any(each.is_element for each in mentions) else set()
                explained |= {each.width for each in mentions}
                wrong = widths - explained if mention.width in widths else widths
                problem = f"this use of {variable.name} has {mention.width}"
            if wrong:
                wanted = "1 register" if max(wrong) == 1 else f"{max(wrong)} registers"
                message = f"this operand takes {wanted}, but {problem}"
                self.errors.append(AllocationError(message, mention.instruction, mention.variable))
                return False
        return True

    def _add_any_element(self, index: int, variable: int, *, is_read: bool, is_written: bool) -> None:
        """An index that is known only at run time may pick any register of an array."""
        size = self._variables[variable].size
        if size == 1:
            return
        for step in range(size):
            history = self.histories[variable, step]
            history.kills.clear()
            if is_read:
                history.reads.append(index)
            if is_written:
                history.writes.append(index)

    def _add_use(self, index: int, mention: Mention, use: Use, reads_late: bool) -> None:
        trial = self._trial
        first_bit = trial.layout.ranges[use.file][0] + use.first
        read = trial.read[index] >> first_bit if "r" in use.access else 0
        written = trial.written[index] >> first_bit if "w" in use.access else 0
        replaced = trial.replaced[index] >> first_bit
        for step in range(use.width):
            cell = mention.variable, mention.first + step
            history = self.histories[cell]
            if read >> step & 1:
                history.reads.append(index)
                if reads_late:
                    history.late_reads.append(index)
                if trial.wakes and self._rules.reads_idle_lanes(self._routine.instruction(index)):
                    history.is_read_in_idle_lanes = True
                if index in trial.wakes:
                    self.notes[index].append(cell)
            if written >> step & 1:
                history.writes.append(index)
                if replaced >> step & 1:
                    history.kills.append(index)
        if use.file in self._rules.indexed_files:
            self._add_any_element(
                index, mention.variable, is_read=bool(read & 1), is_written=bool(written & 1)
            )
        if use.width > 1:
            multiple = self._rules.alignment(use.file, use.width)
            self.alignments[mention.variable].setdefault((mention.first, multiple), index)
