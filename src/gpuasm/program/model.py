"""A function as users see and edit it: its lines, blocks and loops."""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_

from gpuasm.errors import Error, printable
from gpuasm.isa.instruction import Instruction
from gpuasm.program import loops, renaming
from gpuasm.program.draft import Draft
from gpuasm.program.line import Line
from gpuasm.program.routine import Parameter
from gpuasm.source import signature


class Block:
    """Lines that run one after another: control enters at the first, and leaves at the last."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self.lines = tuple(lines)
        self.successors: tuple[Block, ...] = ()
        self.predecessors: tuple[Block, ...] = ()

    def __repr__(self) -> str:
        return f"<Block {self.lines[0].instruction.address:#x}: {len(self.lines)} lines>"


class Loop:
    """Blocks that can run again and again. They include those of the loops inside it."""

    def __init__(self, header: Block, blocks: Sequence[Block], parent: "Loop | None") -> None:
        #: The block by which control enters.
        self.header = header
        self.blocks = tuple(blocks)
        #: The loop around it. An outermost loop has None, and a depth of 1.
        self.parent = parent
        self.depth: int = parent.depth + 1 if parent else 1

    @property
    def lines(self) -> tuple[Line, ...]:
        return tuple(line for block in self.blocks for line in block.lines)

    def __repr__(self) -> str:
        return f"<Loop {self.header.lines[0].instruction.address:#x}: {len(self.blocks)} blocks>"


class Function:
    """A kernel, or a function that kernels call. An edit that raises an error changes nothing.

    `lines`, `blocks` and `loops` show the edits made so far. One that was read earlier stays as it was, so
    a loop over it may edit the function.
    """

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self.name = draft.routine.name
        self.address = draft.routine.address
        self.is_kernel = draft.routine.is_kernel
        #: The version of the draft when `blocks` was last read, and the blocks then.
        self._blocks: tuple[int, tuple[Block, ...]] = -1, ()

    def __repr__(self) -> str:
        return f"<Function {printable(self.name)}>"

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """The arguments that a launch passes; none but for a kernel."""
        added = (Parameter(each.offset, each.size) for each in self._draft.parameters)
        return *self._draft.routine.parameters, *added

    @property
    def lines(self) -> tuple[Line, ...]:
        return self._draft.flow.lines

    @property
    def mnemonics(self) -> list[str]:
        """The mnemonic of each line, far quicker than by asking the lines."""
        if self._draft.slots or -1 in self._draft.routine.scan.forms:
            return [line.instruction.mnemonic for line in self.lines]
        routine = self._draft.routine
        return list(map(routine.codec.mnemonics.__getitem__, routine.scan.forms))

    @property
    def blocks(self) -> tuple[Block, ...]:
        """In the order of the code. Each line is in one."""
        version, blocks = self._blocks
        if version != self._draft.version:
            lines, found = self.lines, self._draft.flow.graph.blocks
            blocks = tuple(Block(lines[each.first : each.end]) for each in found)
            for block, each in zip(blocks, found, strict=True):
                block.successors = tuple(blocks[number] for number in each.successors)
                block.predecessors = tuple(blocks[number] for number in each.predecessors)
            self._blocks = self._draft.version, blocks
        return blocks

    @property
    def loops(self) -> tuple[Loop, ...]:
        """Each comes before the loops inside it."""
        blocks = self.blocks
        found: list[Loop] = []
        for header, members, parent in loops.find(self._draft.flow.graph):
            outer = None if parent is None else found[parent]
            found.append(Loop(blocks[header], [blocks[number] for number in members], outer))
        return tuple(found)

    def insert(
        self, source: str | Instruction, *, before: Line | None = None, after: Line | None = None
    ) -> list[Line]:
        """Adds code next to a line, and gives its lines. A branch to that line runs what goes `before` it."""
        neighbour = self._neighbour(before, after)
        items = self._draft.new_items(source)
        self._draft.put(items, neighbour, after=after is not None)
        return [item for item in items if isinstance(item, Line)]

    def remove(self, line: Line) -> None:
        """A branch to the line now goes to what follows it."""
        self._draft.require_own(line)
        self._draft.take(line)

    def move(self, line: Line, *, before: Line | None = None, after: Line | None = None) -> None:
        """The line keeps its scheduling. A branch to it stays where it was, and goes to what is there now."""
        self._draft.require_own(line)
        neighbour = self._neighbour(before, after)
        if neighbour is not line:
            self._draft.take(line)
            self._draft.put([line], neighbour, after=after is not None)

    def replace(self, line: Line, source: str | Instruction) -> list[Line]:
        """Puts other code in a line's place, and gives its lines, of which `line` is one."""
        self._draft.require_own(line)
        return self._draft.exchange(line, self._draft.new_items(source, line))

    def rename(self, names: Mapping[str, str]) -> None:
        """Renames registers all at once, as by `{"R8": "R9", "R9": "R8"}`, unless a result could change."""
        flow = self._draft.flow
        layout = flow.usage.layout
        numbers = renaming.numbers_of(names, layout)
        bits = {
            layout.bits[f"{file}{old}"]: layout.bits[f"{file}{new}"] for (file, old), new in numbers.items()
        }
        if not bits:
            return
        self._require_private(bits)
        self._require_apart(bits)
        old_mask = sum(1 << bit for bit in bits)
        used = zip(flow.lines, flow.usage.read, flow.usage.written, strict=True)
        self._draft.rename([line for line, read, written in used if (read | written) & old_mask], numbers)

    def add_parameter(self, name: str, type: str = "", *, size: int = 0, align: int = 0) -> Parameter:
        """Gives a kernel a last parameter: of a type such as `ptr` or `u32`, or with a `size` and `align`.

        Source that is inserted from now on may use the name, as a `.kernel` does that of a `.param`.
        """
        if not self.is_kernel:
            raise Error(f"{printable(self.name)} is no kernel, so no launch passes it parameters")
        if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
            raise Error(f"{name!r} cannot name a parameter; use letters, digits and _")
        if bool(type) == bool(size or align):
            raise Error("give either a type, or size= and align=")
        if type:
            if type not in signature.TYPE_SIZES:
                raise Error(signature.unknown_type(str(type)))
            size = align = signature.TYPE_SIZES[type]
        elif size < 1 or not 1 <= align <= signature.MAX_ALIGNMENT or align.bit_count() != 1:
            raise Error(
                f"size= must be at least 1, and align= a power of two up to {signature.MAX_ALIGNMENT}"
            )
        self._draft.add_parameter(name, size, align, is_pointer=type == signature.POINTER)
        return self.parameters[-1]

    def _neighbour(self, before: Line | None, after: Line | None) -> Line:
        if (before is None) == (after is None):
            raise Error("give one of before= and after=")
        neighbour = before or after
        self._draft.require_own(neighbour)
        assert neighbour
        return neighbour

    def _require_private(self, bits: Mapping[int, int]) -> None:
        """Nothing but the function's own operands may depend on which registers these are."""
        flow = self._draft.flow
        layout, name = flow.usage.layout, printable(self.name)
        affected = sum({1 << bit for bit in (*bits, *bits.values())})
        for number in flow.graph.reachable():
            block = flow.graph.blocks[number]
            if block.escapes:
                last = flow.lines[block.end - 1].instruction.text
                raise Error(
                    f"{name} shares its registers with other code, at `{last}`, so none can be renamed"
                )
        for line, read, written in zip(flow.lines, flow.usage.read, flow.usage.written, strict=True):
            if used := (read | written) & affected:
                instruction = line.instruction
                unnamed = set(layout.members(used)) - instruction.regs_read - instruction.regs_write
                if unnamed:
                    raise Error(f"`{instruction.text}` may use {min(unnamed)} without naming it")
        old_mask = sum(1 << bit for bit in bits)
        given = self._draft.routine.preset & old_mask
        if given and flow.lines and given & flow.live[0] & (flow.usage.read[0] | ~flow.usage.written[0]):
            register = layout.members(given & flow.live[0])[0]
            raise Error(f"{name} is given a value in {register} when it starts, so that cannot be renamed")

    def _require_apart(self, bits: Mapping[int, int]) -> None:
        """Two registers may become one only if no line needs both."""
        flow = self._draft.flow
        layout = flow.usage.layout
        # By each new register, the mask of all whose values it will hold. Its own stays unless it is renamed.
        merged = {new: 0 if new in bits else 1 << new for new in bits.values()}
        for old, new in bits.items():
            merged[new] |= 1 << old
        ever_live = reduce(or_, flow.live, 0)
        for group in merged.values():
            if (ever_live & group).bit_count() < 2:
                continue
            for line, live in zip(flow.lines, flow.live, strict=False):
                if (live & group).bit_count() > 1:
                    both = " and ".join(layout.members(live & group)[:2])
                    text = line.instruction.text
                    raise Error(f"{both} cannot share a register: both are in use at `{text}`")
