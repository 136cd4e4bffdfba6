"""A function's lines while they are being edited.

Each instruction of the original has a *slot*: the list of lines that now stand at its address. An edit moves
lines between slots and never moves a slot. So it takes the same time in a function of any length, and a
branch keeps its place when the line there moves away.
"""

from collections.abc import Sequence
from functools import cached_property, partial

from gpuasm.errors import Error, printable
from gpuasm.isa import _engine
from gpuasm.isa.instruction import Instruction
from gpuasm.program import renaming, snippet
from gpuasm.program.arrangement import Arrangement
from gpuasm.program.line import Allowance, Home, Label, Line, Surroundings, lines_of
from gpuasm.program.routine import Routine
from gpuasm.program.scratch import Scratch, StandIn
from gpuasm.source.signature import Parameter

#: The slot of a line that has been taken out.
REMOVED = -1


class Draft:
    def __init__(self, routine: Routine, module: Surroundings) -> None:
        self.routine = routine
        self.module = module
        self._home = Home(routine, module)
        #: The slots that an edit has touched, by index. Any other holds its own line and no more.
        self.slots: dict[int, list[Line | Label]] = {}
        #: Counts the edits, so that a view of the lines can tell that it is stale.
        self.version = 0
        self._flow: Arrangement | None = None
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
    def flow(self) -> Arrangement:
        if self._flow is None:
            self._flow = Arrangement(self.routine, self.originals, self.slots)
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
        if line._slot == REMOVED:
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
        line._slot = REMOVED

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
