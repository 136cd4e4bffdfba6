"""A function's lines while they are being edited.

Each instruction of the original has a *slot*: the list of lines that now stand at its address. An edit moves
lines between slots and never moves a slot. So it takes the same time in a function of any length, and a
branch keeps its place when the line there moves away.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import count

from gpuasm.errors import Error, printable
from gpuasm.exact.revision import Arrival, Entry, Machine, Revision
from gpuasm.isa import _engine
from gpuasm.isa.instruction import Instruction
from gpuasm.isa.operands import BranchTarget, Immediate, Operand
from gpuasm.program import graph, liveness, renaming, snippet
from gpuasm.program.graph import Graph, Transfer
from gpuasm.program.line import Allowance, Home, Label, Line, Surroundings, lines_of
from gpuasm.program.liveness import Usage
from gpuasm.program.routine import Routine
from gpuasm.program.scratch import Scratch, StandIn
from gpuasm.source.signature import Parameter

_REMOVED = -1


class Draft:
    def __init__(self, routine: Routine, module: Surroundings) -> None:
        self.routine = routine
        self.module = module
        self._home = Home(routine, module)
        #: The slots that an edit has touched, by index. Any other holds its own line and no more.
        self.slots: dict[int, list[Line | Label]] = {}
        #: Counts the edits, so that a view of the lines can tell that it is stale.
        self.version = 0
        self._flow: _Flow | None = None
        self.scratch = Scratch(routine)
        #: The parameters that edits have added.
        self.parameters: list[Parameter] = []
        #: By address. A line with named registers gets an unused one, so that a copy of it finds its names.
        self._stand_ins: dict[int, tuple[StandIn, ...]] = {}
        self._free_address = routine.address + len(routine.data)

    @cached_property
    def originals(self) -> tuple[Line, ...]:
        return tuple(lines_of(self.routine, self._home))

    @property
    def flow(self) -> "_Flow":
        if self._flow is None:
            self._flow = _Flow(self)
        return self._flow

    def _live(self, line: Line) -> frozenset[str]:
        self.require_own(line)
        return self.flow.live_names(line)

    def require_own(self, line: object) -> None:
        if not isinstance(line, Line):
            raise TypeError(f"expected a Line of the function, not {type(line).__name__}")
        name = printable(self.routine.name)
        if line._home is not self._home:
            other = printable(line._home.routine.name)
            owner = f"{name} of another program" if other == name else other
            raise Error(f"`{line.instruction.text}` is a line of {owner}, not of this {name}")
        if line._slot == _REMOVED:
            raise Error(f"`{line.instruction.text}` has been removed from {name}")

    def new_items(self, source: str | Instruction, replaced: Line | None = None) -> list[Line | Label]:
        """The lines of new code, which are in no slot yet, and the labels among them."""
        lift = partial(self.module.lift_code, self.routine.codec)
        if isinstance(source, Instruction):
            new = snippet.of_instruction(self.routine, source, lift)
            new.lines[0] = new.lines[0]._replace(stand_ins=self._stand_ins.get(source.address, ()))
        elif isinstance(source, str):
            new = self._assemble(source, lift)
        else:
            raise TypeError(f"expected source or an Instruction, not {type(source).__name__}")
        lines = lines_of(new.code, self._home)
        for line, new_line in zip(lines, new.lines, strict=True):
            line._new = new_line
        labels = self._link_branches(new, lines, replaced)
        items: list[Line | Label] = []
        for index in range(len(lines) + 1):
            if index in labels:
                items.append(labels[index])
            items += [Allowance(directive) for before, directive in new.allowances if before == index]
            items += lines[index : index + 1]
        return items

    def _assemble(self, source: str, lift: snippet.Lift) -> snippet.Snippet:
        module = self.module
        new = snippet.of_source(
            self.routine, source, self._free_address, lift, lambda: module.symbols, self.scratch, module.rules
        )
        if any(line.stand_ins for line in new.lines):
            self._free_address += len(new.code.data)
            for index, line in enumerate(new.lines):
                self._stand_ins[new.code.address_of(index)] = line.stand_ins
        return new

    def _link_branches(
        self, new: snippet.Snippet, lines: Sequence[Line], replaced: Line | None
    ) -> dict[int, Label]:
        """Checks where each new branch leads. Returns the snippet's labels, by the line that they precede."""
        code = new.code
        labels: dict[int, Label] = {}
        for address, target in code.scan.targets:
            line = lines[code.index_of(address) or 0]
            if line._new.source:
                continue
            if new.has_own_places:
                own = code.count if target == code.address_of(code.count) else code.index_of(target)
                if own is not None:
                    line._target = labels.setdefault(own, Label())
                    continue
                # A target that reads the same at another address is written as a distance.
                elsewhere = self.module.lift_code(self.routine.codec, line.instruction.bytes, 0)
                if elsewhere.text(0) == line.instruction.text:
                    target = self._count_from(replaced if line is lines[-1] else None, line)
            if self.routine.index_of(target) is None and target not in self._targets:
                problem = f"no instruction of {printable(self.routine.name)} starts at {target:#x}"
                raise Error(f"`{line.instruction.text}` cannot be followed: {problem}")
        return labels

    def _count_from(self, replaced: Line | None, branch: Line) -> int:
        """Makes a branch's distance count from the end of the line that it replaces. Returns its target."""
        instruction = branch.instruction
        if replaced is None or replaced._origin is None or replaced._target:
            advice = "use a label, or `Instruction.replace(target=)` with a line's address"
            raise Error(f"`{instruction.text}` counts from a place that it does not have yet; {advice}")
        address = self.routine.address_of(replaced._origin + 1) - instruction.size
        code = self.module.lift_code(self.routine.codec, instruction.bytes, address)
        branch._become(code, 0)
        return next(target for _, target in code.scan.targets)

    @cached_property
    def _targets(self) -> set[int]:
        return {target for _, target in self.routine.scan.targets}

    def put(self, items: Sequence[Line | Label], neighbour: Line, *, after: bool) -> None:
        number, slot = self._open(neighbour)
        position = slot.index(neighbour)
        if after:
            position += 1
        slot[position:position] = items
        for item in items:
            if isinstance(item, Line):
                item._slot = number

    def take(self, line: Line) -> None:
        _, slot = self._open(line)
        slot.remove(line)
        line._slot = _REMOVED

    def exchange(self, line: Line, items: Sequence[Line | Label]) -> list[Line]:
        """Puts new items in a line's place, and gives their lines.

        One new line is the heir: the first with the same mnemonic, or else the first of all. `line` turns
        into it, and so keeps its place in relocations, attributes and the line table.
        """
        lines = [item for item in items if isinstance(item, Line)]
        if not lines:
            raise Error("the source has no instruction; `remove` takes a line out")
        mnemonic = line._code.mnemonic(line._index)
        heir = next((each for each in lines if each._code.mnemonic(each._index) == mnemonic), lines[0])
        at = items.index(heir)
        self.put(items[:at], line, after=False)
        self.put(items[at + 1 :], line, after=True)
        line._become(heir._code, heir._index)
        line._new, line._target = heir._new, heir._target
        return [line if item is heir else item for item in items if isinstance(item, Line)]

    def rename(self, lines: Sequence[Line], numbers: renaming.Numbers) -> None:
        """Changes all of these lines, or none."""
        contents = {code: bytearray(code.data) for code in {line._code for line in lines}}
        for line in lines:
            if line._new.source:
                raise Error(
                    f"`{line._new.source.strip()}` names a symbol, and cannot be renamed until it is built"
                )
            if line._new.stand_ins:
                raise Error(f"`{line.instruction.text}` uses names, and cannot be renamed until it is built")
            start, end = line._code.scan.offsets[line._index : line._index + 2]
            contents[line._code][start:end] = renaming.renamed(line._code, line._index, numbers)
        changed = {code: code.with_data(bytes(data)) for code, data in contents.items()}
        for line in lines:
            self._open(line)
            line._become(changed[line._code], line._index)

    def add_parameter(self, name: str, size: int, alignment: int, *, is_pointer: bool) -> None:
        place = self.module.place_parameter(self.routine, self.parameters, size, alignment)
        self.scratch.name_parameter(name, place)
        self.parameters.append(Parameter(name, place.offset, size, alignment, is_pointer))
        self._open(self.originals[0])

    def revision(self) -> Revision:
        """The edits, for a printer of exact source."""
        return _Reviser(self).revision()

    def _open(self, line: Line) -> tuple[int, list[Line | Label]]:
        """The slot that holds a line, and its number, for an edit."""
        number = line._origin if line._slot is None else line._slot
        assert number is not None
        if not self.slots:
            self._home.live_after_edits = self._live
            _engine.track(self.originals)
        self.version += 1
        self._flow = None
        return number, self.slots.setdefault(number, [self.originals[number]])


class _Reviser:
    """Turns a draft's slots into a `Revision`."""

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
            if self._draft.originals[number]._slot == _REMOVED:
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


class _Flow:
    """The lines in their present order, with the graph and the liveness that follow. Lines go by position."""

    def __init__(self, draft: Draft) -> None:
        self._routine = draft.routine
        self._is_edited = bool(draft.slots)
        self.lines = draft.originals
        #: The position that each slot starts at, and that each label stands before.
        self._starts: list[int] = []
        self._labels: dict[Label, int] = {}
        if self._is_edited:
            self.lines = tuple(self._in_order(draft))

    def _in_order(self, draft: Draft) -> Iterator[Line]:
        position = 0
        for number, original in enumerate(draft.originals):
            self._starts.append(position)
            for item in draft.slots.get(number, (original,)):
                if isinstance(item, Label):
                    self._labels[item] = position
                else:
                    position += 1
                    yield item

    @cached_property
    def graph(self) -> Graph:
        if not self._is_edited:
            return self._routine.graph
        return graph.build(range(len(self.lines) + 1), 0, self._transfers())

    def _transfers(self) -> Mapping[int, Transfer]:
        found = {}
        for position, line in enumerate(self.lines):
            transfer = line._code.transfers.get(line._index)
            if transfer and line._target:
                found[position] = transfer._replace(targets=(self._labels[line._target],))
            elif transfer:
                found[position] = transfer._replace(targets=tuple(map(self._position_of, transfer.targets)))
        return found

    def _position_of(self, address: int) -> int:
        """-1 for an address outside the function."""
        index = self._routine.index_of(address)
        return -1 if index is None else self._starts[index]

    @cached_property
    def usage(self) -> Usage:
        usage = self._routine.usage
        if not self._is_edited:
            return usage
        read = []
        written = []
        replaced = []
        wakes = {}
        for position, line in enumerate(self.lines):
            own, index = line._code.usage, line._index
            stand_ins = 0
            for each in line._new.stand_ins:
                stand_ins |= usage.layout.row_mask(each.file, each.number, each.width)
            read.append(own.read[index] & ~stand_ins)
            written.append(own.written[index] & ~stand_ins)
            replaced.append(0 if stand_ins else own.replaced[index])
            if index in own.wakes:
                wakes[position] = own.wakes[index]

        def notes_active_lanes(position: int) -> bool:
            line = self.lines[position]
            return line._code.usage.notes_active_lanes(line._index)

        usage = usage._replace(read=read, written=written, replaced=replaced)
        return usage._replace(wakes=wakes, notes_active_lanes=notes_active_lanes)

    @cached_property
    def live(self) -> list[int]:
        return liveness.live(self.graph, self.usage) if self._is_edited else self._routine.live

    @cached_property
    def positions(self) -> dict[Line, int]:
        return dict(zip(self.lines, count(), strict=False))

    def live_names(self, line: Line) -> frozenset[str]:
        return frozenset(self.usage.layout.members(self.live[self.positions[line]]))
