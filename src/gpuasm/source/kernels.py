"""The language of `.kernel` blocks, which both vendors share.

A block starts with a prologue that depends on the rest of the block: on its memory, and on the names that its
lines use. So a source is first surveyed: read without prologues, and without regard to its errors.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Literal, NamedTuple

from gpuasm.elf.records import align_up
from gpuasm.source.assembler import Assembler
from gpuasm.source.sections import Fixup, Section
from gpuasm.source.signature import MAX_ALIGNMENT, POINTER, TYPE_SIZES, Parameter, unknown_type
from gpuasm.source.statement import NOWHERE, Place, SourceError, Statement

Shape = tuple[int, int, int]
#: A constant, a variable with initial contents, or one that starts as zeros.
Storage = Literal["constant", "device", "zeroed"]

MAX_THREADS = 1024
#: No instruction needs more, so memory that names no alignment gets at most this.
_WIDEST_ACCESS = 16
_MAX_SIZE = 1 << 30
_MAX_BLOCKS = 4096


class Limits(NamedTuple):
    """What a target allows a kernel. Sizes are in bytes."""

    parameters: int
    shared: int
    local: int
    registers: int
    #: The blocks of a cluster; 0 where there are no clusters.
    cluster: int = 0


@dataclass
class Memory:
    """The arrays of one memory space, laid out in order."""

    size: int = 0
    alignment: int = 1

    def add(self, size: int, alignment: int) -> int:
        offset = align_up(self.size, alignment)
        self.size = offset + size
        self.alignment = max(self.alignment, alignment)
        return offset


@dataclass(eq=False)
class Block:
    """A `.kernel` or a `.function`, which has a section to itself. Only a kernel declares anything."""

    name: str
    place: Place
    is_kernel: bool
    section: Section
    parameters: list[Parameter] = field(default_factory=list)
    shared: Memory = field(default_factory=Memory)
    #: That of the shared memory whose size the launch gives; 0 if the kernel has none.
    dynamic_alignment: int = 0
    local: Memory = field(default_factory=Memory)
    threads: Shape | None = None
    max_threads: int | None = None
    max_registers: int | None = None
    cluster: Shape | None = None
    #: Where each of the last four was set, by its directive.
    settings: dict[str, Place] = field(default_factory=dict)
    #: The names that its lines use.
    used: Collection[str] = ()

    @property
    def parameters_size(self) -> int:
        return self.parameters[-1].offset + self.parameters[-1].size if self.parameters else 0

    @property
    def shared_size(self) -> int:
        """Dynamic shared memory starts here."""
        return align_up(self.shared.size, self.dynamic_alignment)

    @property
    def directive(self) -> str:
        return ".kernel" if self.is_kernel else ".function"


@dataclass
class Variable:
    """A `.constant` or a `.device`."""

    name: str
    place: Place
    storage: Storage
    section: Section
    offset: int
    size: int = 0

    @property
    def directive(self) -> str:
        return ".constant" if self.storage == "constant" else ".device"


class Blocks(ABC):
    """Reads the blocks of one source. `survey` is what the survey found, or None if this is the survey."""

    def __init__(self, assembler: Assembler, survey: Mapping[str, Block] | None, limits: Limits) -> None:
        self.assembler = assembler
        self.survey = survey
        self.blocks: dict[str, Block] = {}
        self.variables: dict[str, Variable] = {}
        #: What the line at hand stands in.
        self.open: Block | Variable | None = None
        self._limits = limits
        self._outside = assembler.section
        declarations: dict[str, Callable[[Statement, Block], None]] = {
            ".param": self._read_parameter,
            ".shared": self._read_shared,
            ".local": self._read_local,
            ".threads": self._read_threads,
            ".max_threads": self._read_max_threads,
            ".max_registers": self._read_max_registers,
            ".cluster": self._read_cluster,
        }
        for directive, read in declarations.items():
            self.add_declaration(directive, read)
        for kind in "kernel", "function", "constant", "device":
            is_code = kind in ("kernel", "function")
            assembler.directives[f".{kind}"] = self._open_block if is_code else self._open_variable
            assembler.directives[f".end_{kind}"] = self._read_end

    # What a vendor supplies.

    @abstractmethod
    def code_section(self, name: str, place: Place) -> Section:
        """A new one."""

    @abstractmethod
    def data_section(self, storage: Storage) -> Section: ...

    @abstractmethod
    def enter(self, block: Block) -> Sequence[str]:
        """Defines the names that the hardware provides, and gives the lines of the prologue."""

    @abstractmethod
    def leave(self, block: Block) -> None:
        """Appends what follows the block's last line."""

    def parameters_start(self, kernel: Block) -> int:
        """The address of the first parameter, from which alignment counts."""
        return 0

    def name_parameter(self, name: str, address: int, place: Place) -> None:
        self.assembler.names.define_number(name, address, place)

    def shared_start(self) -> int:
        """The address of a kernel's first shared array. It suits every alignment."""
        return 0

    # For a vendor.

    @property
    def kernels(self) -> list[Block]:
        return [block for block in self.blocks.values() if block.is_kernel]

    @property
    def section_indices(self) -> set[int]:
        return {block.section.index for block in self.blocks.values()}

    def surveyed(self, block: Block) -> Block:
        """The block as it will be once it has been read. In the survey, it is what has been read so far."""
        return self.survey.get(block.name, block) if self.survey else block

    def add_declaration(self, directive: str, read: Callable[[Statement, Block], None]) -> None:
        """Adds a directive of kernels. Outside one, it keeps any meaning that it has."""
        outside = self.assembler.directives.get(directive)

        def handle(statement: Statement) -> None:
            if isinstance(self.open, Block) and self.open.is_kernel:
                read(statement, self.open)
            elif outside and not self.open:
                outside(statement)
            else:
                raise statement.error(f"{directive} belongs between .kernel and .end_kernel")

        self.assembler.directives[directive] = handle

    def finish(self) -> None:
        """For after the source has been read."""
        if self.open:
            self._report_open()
            self._close()

    def reached(self, fixups: Iterable[Fixup]) -> dict[Section, list[Section]]:
        """For the section of each block, the others that it refers to, directly or through others."""
        edges: dict[Section, set[Section]] = {}
        for fixup in fixups:
            target = self.assembler.symbol(fixup.value.symbol).section if fixup.value.symbol else None
            if target:
                edges.setdefault(fixup.section, set()).add(target)
        found = {}
        for block in self.blocks.values():
            seen = {block.section}
            pending = [block.section]
            while pending:
                new = edges.get(pending.pop(), set()) - seen
                seen |= new
                pending += new
            found[block.section] = sorted(seen - {block.section}, key=lambda section: section.index)
        return found

    def report_no_kernel(self, advice: str) -> None:
        places = [each.place for each in self.blocks.values()] + [
            each.place for each in self.variables.values()
        ]
        self.assembler.error(places[0] if places else NOWHERE, f"this module has no kernel; {advice}")

    def require_registers(self, kernel: Block, count: int) -> None:
        """Holds a kernel that needs so many to its `.max_registers`."""
        if kernel.max_registers and count > kernel.max_registers and not self.assembler.names.has_stand_ins:
            problem = f"{kernel.name} needs {count} registers, which is more than {kernel.max_registers}"
            self.assembler.error(kernel.settings[".max_registers"], problem)

    # The starts and ends of blocks.

    def _open_block(self, statement: Statement) -> None:
        name, place = statement.symbol(), statement.last
        if len(self.blocks) == _MAX_BLOCKS:
            self.assembler.refuse(
                place, f"the source passes the limit of {_MAX_BLOCKS} kernels and functions"
            )
        self._prepare_to_open()
        is_kernel = statement.name == ".kernel"
        block = Block(name, place, is_kernel, self.code_section(name, place))
        self.open = block
        self.assembler.switch(block.section)
        self.assembler.names.enter()
        prologue = self.enter(block)
        self._define(name, place)
        self.blocks[name] = block
        statement.finish()
        if prologue and self.survey is not None:
            self.assembler.include("\n".join(prologue), f"<the prologue of {name}>", place)

    def _open_variable(self, statement: Statement) -> None:
        name, place = statement.symbol(), statement.last
        size, alignment = None, _WIDEST_ACCESS
        if statement.accept(","):
            if statement.accept("align"):
                alignment = _read_alignment(statement)
            else:
                size, alignment = _read_extent(statement)
        self._prepare_to_open()
        storage: Storage = "device" if size is None else "zeroed"
        if statement.name == ".constant":
            storage = "constant"
        section = self.data_section(storage)
        self.assembler.switch(section)
        self.assembler.align(alignment, place)
        self.open = variable = Variable(name, place, storage, section, section.size)
        try:
            self._define(name, place)
            self.variables[name] = variable
            self.assembler.emit_zeros(size or 0, place)
        finally:
            if size is not None:
                self._close()

    def _define(self, name: str, place: Place) -> None:
        if not name or "\0" in name or name.startswith(".L"):
            raise SourceError(place, "this name cannot stand in a module's table of symbols")
        self.assembler.define_label(name, place)

    def _prepare_to_open(self) -> None:
        self.finish()
        self._outside = self.assembler.section

    def _report_open(self) -> None:
        assert self.open
        opening = self.open.directive
        self.assembler.error(self.open.place, f"this {opening} has no .end_{opening[1:]}")

    def _read_end(self, statement: Statement) -> None:
        if not self.open:
            raise statement.error(f"{statement.name} ends no block")
        name, wanted = self.open.name, f".end_{self.open.directive[1:]}"
        self._close()
        if statement.name != wanted:
            raise statement.error(f"{name} must end with {wanted}")

    def _close(self) -> None:
        closed, self.open = self.open, None
        assert closed and self._outside
        self.assembler.switch(closed.section)
        if isinstance(closed, Variable):
            closed.size = closed.section.size - closed.offset
        else:
            closed.used = frozenset(self.assembler.names.used)
            self.assembler.names.leave()
            if not closed.section.size:
                self.assembler.error(closed.place, f"{closed.name} has no instructions")
            self.leave(closed)
        self.assembler.switch(self._outside)

    # A kernel's declarations.

    def _read_parameter(self, statement: Statement, kernel: Block) -> None:
        name, place = _read_name(statement)
        size, alignment, is_pointer = _read_type(statement)
        start = self.parameters_start(kernel)
        offset = align_up(start + kernel.parameters_size, alignment) - start
        self.name_parameter(name, start + offset, place)
        kernel.parameters.append(Parameter(name, offset, size, alignment, is_pointer))
        _require_room(statement, "parameters", kernel.parameters_size, self._limits.parameters)

    def _read_shared(self, statement: Statement, kernel: Block) -> None:
        name, place = _read_name(statement)
        if statement.accept("dynamic"):
            alignment = _read_optional_alignment(statement) or _WIDEST_ACCESS
            kernel.dynamic_alignment = max(kernel.dynamic_alignment, alignment)
            offset = self.surveyed(kernel).shared_size
        else:
            offset = kernel.shared.add(*_read_extent(statement))
        self.assembler.names.define_number(name, self.shared_start() + offset, place)
        _require_room(statement, "shared arrays", kernel.shared.size, self._limits.shared)

    def _read_local(self, statement: Statement, kernel: Block) -> None:
        name, place = _read_name(statement)
        size, alignment = _read_extent(statement)
        self.assembler.names.define_number(name, kernel.local.add(size, alignment), place)
        if alignment > _WIDEST_ACCESS:
            raise statement.error(f"local memory is aligned to at most {_WIDEST_ACCESS} bytes")
        _require_room(statement, "local arrays", kernel.local.size, self._limits.local)

    def _read_threads(self, statement: Statement, kernel: Block) -> None:
        _set_once(statement, kernel, ".max_threads")
        kernel.threads = _read_shape(statement, MAX_THREADS, "a block", "threads")

    def _read_max_threads(self, statement: Statement, kernel: Block) -> None:
        _set_once(statement, kernel, ".threads")
        kernel.max_threads = statement.integer(1, MAX_THREADS)

    def _read_max_registers(self, statement: Statement, kernel: Block) -> None:
        _set_once(statement, kernel)
        kernel.max_registers = statement.integer(1, self._limits.registers)

    def _read_cluster(self, statement: Statement, kernel: Block) -> None:
        if not self._limits.cluster:
            raise statement.error("this target has no clusters")
        _set_once(statement, kernel)
        kernel.cluster = _read_shape(statement, self._limits.cluster, "a cluster", "blocks")


def _read_type(statement: Statement) -> tuple[int, int, bool]:
    """The size and alignment of a parameter, and whether it is a pointer."""
    if statement.accept("size"):
        statement.expect("=")
        size = statement.integer(1, _MAX_SIZE)
        alignment = _read_optional_alignment(statement)
        if not alignment:
            raise statement.error("a parameter with size= also needs align=, which decides its offset")
        return size, alignment, False
    name = statement.word().lower()
    if name not in TYPE_SIZES:
        raise statement.error(unknown_type(name))
    return TYPE_SIZES[name], TYPE_SIZES[name], name == POINTER


def _read_name(statement: Statement) -> tuple[str, Place]:
    name, place = statement.symbol(), statement.last
    statement.expect(",")
    return name, place


def _read_alignment(statement: Statement) -> int:
    """What follows `align`."""
    statement.expect("=")
    alignment = statement.integer(1, MAX_ALIGNMENT)
    if alignment.bit_count() != 1:
        raise statement.error("an alignment is a power of two")
    return alignment


def _read_optional_alignment(statement: Statement) -> int | None:
    if not statement.accept(","):
        return None
    statement.expect("align")
    return _read_alignment(statement)


def _read_extent(statement: Statement) -> tuple[int, int]:
    """A size and an alignment. Without one, that is the widest access that the size is a multiple of."""
    size = statement.integer(1, _MAX_SIZE)
    return size, _read_optional_alignment(statement) or min(size & -size, _WIDEST_ACCESS)


def _read_shape(statement: Statement, most: int, whole: str, parts: str) -> Shape:
    sizes = [statement.integer(1, most)]
    while len(sizes) < 3 and statement.accept(","):
        sizes.append(statement.integer(1, most))
    if prod(sizes) > most:
        raise statement.error(f"{whole} has at most {most} {parts}, and this has {prod(sizes)}")
    x, y, z = (*sizes, 1, 1)[:3]
    return x, y, z


def _set_once(statement: Statement, kernel: Block, rival: str = "") -> None:
    for directive in statement.name, rival:
        if directive in kernel.settings:
            raise statement.error(f"{kernel.name} already has {directive}")
    kernel.settings[statement.name] = statement.place


def _require_room(statement: Statement, what: str, size: int, most: int) -> None:
    if size > most:
        raise SourceError(statement.place, f"the {what} take {size} bytes, and this target allows {most}")
