"""Turns a function's edits into a `Revision`, which a printer of exact source takes."""

from gpuasm.exact.revision import Arrival, Entry, Machine, Revision
from gpuasm.isa.instruction import Instruction
from gpuasm.isa.operands import BranchTarget, Immediate, Operand
from gpuasm.program.draft import REMOVED, Draft
from gpuasm.program.line import Allowance, Label, Line


def revision_of(draft: Draft) -> Revision:
    return _Reviser(draft).revision()


class _Reviser:
    def __init__(self, draft: Draft) -> None:
        self._draft, self._routine = draft, draft.routine
        #: The names of the labels that the edits need: of inserted places, and of old ones by their offset.
        self._names: dict[Label, str] = {}
        self._places: dict[int, str] = {}

    def revision(self) -> Revision:
        items: list[range | Arrival | Entry] = [*map(Entry, self._draft.scratch.declarations)]
        done = 0
        for number, slot in sorted(self._draft.slots.items()):
            items += range(done, number), Arrival(number)
            if number == 0:
                items += map(Entry, self._draft.scratch.prologue)
            if self._draft.originals[number]._slot == REMOVED:
                items.append(Entry("", heir_of=number))
            for item in slot:
                if isinstance(item, Allowance):
                    items.append(Entry(item.directive))
                elif isinstance(item, Label):
                    items.append(Entry(f"{self._name(item)}:"))
                else:
                    items += self._entries(item)
            done = number + 1
        items.append(range(done, self._routine.count))
        return Revision(self._routine, items, self._places, self._draft.parameters)

    def _name(self, label: Label) -> str:
        routine = self._routine
        return self._names.setdefault(label, f".Lnew{routine.section}_{routine.offset:x}_{len(self._names)}")

    def _entries(self, line: Line) -> list[Entry]:
        has_moved = line._slot not in (None, line._origin)
        guest_of = line._slot if has_moved and self._draft.module.has_lines else None
        names = [Entry(each.directive) for each in line._new.stand_ins]
        if line._new.source:
            return [*names, Entry(line._new.source.strip(), line._origin, guest_of)]
        keeps_reference = line._origin is not None and _has_same_numbers(
            line.instruction, self._routine.instruction(line._origin)
        )
        machine = Machine(line._code, line._index, self._label(line), keeps_reference)
        derived = [Entry(f".derive {what}") for what in line._new.omitted]
        return [*names, *derived, Entry(machine, line._origin, guest_of)]

    def _label(self, line: Line) -> str:
        """Empty for a line that is no branch, or that goes where the printer has a label anyway."""
        if line._target:
            return self._name(line._target)
        routine, code = self._routine, line._code
        for _, target in code.codec.engine.targets(code.bytes_of(line._index), code.address_of(line._index)):
            if code is not routine and routine.index_of(target) is not None:
                offset = routine.offset + target - routine.address
                return self._places.setdefault(offset, f".Lto{routine.section}_{offset:x}")
        return ""


def _has_same_numbers(new: Instruction, old: Instruction) -> bool:
    """Whether both have one mnemonic and the same numbers, so that a code address among them still is one."""

    def numbers(instruction: Instruction) -> list[Operand]:
        return [each for each in instruction.operands if isinstance(each, Immediate | BranchTarget)]

    return new.mnemonic == old.mnemonic and numbers(new) == numbers(old)
