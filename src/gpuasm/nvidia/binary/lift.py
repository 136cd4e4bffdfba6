"""Lifts a cubin into the program model: its functions, with what the module declares about each."""

from collections.abc import Hashable, Mapping
from math import prod
from typing import TYPE_CHECKING, Self

from gpuasm.elf import records
from gpuasm.elf.records import Relocation, Section, Symbol
from gpuasm.host.caching import cached_property
from gpuasm.isa.codec import Codec
from gpuasm.nvidia.binary import attributes, cubin
from gpuasm.nvidia.binary.attributes import Attribute
from gpuasm.nvidia.binary.code import SassCode
from gpuasm.nvidia.isa import facts, targets
from gpuasm.program.routine import Binary, Parameter, Routine

if TYPE_CHECKING:
    from gpuasm.nvidia.binary.addresses import Addresses
    from gpuasm.nvidia.binary.calls import CallGraph
    from gpuasm.nvidia.binary.decoded import Decoded
    from gpuasm.program.graph import Transfer
    from gpuasm.program.liveness import Usage

#: Older compilers do not flag these as belonging to the section that their `sh_info` names.
_MEMBER_NAMES = ".nv.info.", ".nv.constant", ".nv.shared.", ".nv.local."
_DECLARED = attributes.REGCOUNT, attributes.FRAME_SIZE, attributes.MIN_STACK_SIZE
#: The bytes with which a record of jump tables starts.
_TABLES_RECORD = bytes([attributes.SIZED, attributes.INDIRECT_BRANCH_TARGETS])


class Belongings:
    """What a cubin holds for one section of code."""

    def __init__(self, symbol: int = 0) -> None:
        #: The index of the function's symbol.
        self.symbol = symbol
        #: The symbols of all functions in the code.
        self.starts: list[Symbol] = []
        #: By index: its sections, and the contents of those that are banks of tables.
        self.sections: dict[int, Section] = {}
        self.banks: dict[int, bytes] = {}
        #: Those that are yet to be applied.
        self.relocations: list[Relocation] = []
        #: The contents of its `.nv.info`.
        self.info = b""


class Cubin(Binary):
    """Raises `FormatError` unless `data` is a cubin. Each part is read when it is first needed.

    Sections and symbols are known by index.
    """

    def __init__(self, data: bytes | memoryview) -> None:
        self.elf = cubin.read(data)

    @cached_property
    def target(self) -> str:
        return cubin.target(self.elf)

    @cached_property
    def codec(self) -> Codec:
        return targets.codec(self.target)

    @property
    def is_linked(self) -> bool:
        return self.elf.header.type != records.ET_REL

    @cached_property
    def symbols(self) -> list[Symbol]:
        return self.elf.symbols()

    @cached_property
    def kernels(self) -> dict[int, records.Kernel]:
        """By the section of their code."""
        return cubin.kernels(self.elf, self.symbols, self.declared)

    @cached_property
    def declared(self) -> dict[tuple[int, int], int]:
        """By attribute and symbol."""
        return cubin.declared_values(self.elf)

    @cached_property
    def routines(self) -> list["SassRoutine"]:
        return [routine for routine in self.functions.values() if routine.data]

    @cached_property
    def functions(self) -> dict[int, "SassRoutine"]:
        """One for each section of code, even an empty one."""
        found = {}
        for index, section in enumerate(self.elf.sections):
            if records.is_code(section):
                kernel = self.kernels.get(index)
                routine = found[index] = SassRoutine(
                    kernel.name if kernel else section.name.removeprefix(".text."),
                    self.codec,
                    self.contents(index),
                    section=index,
                    is_kernel=kernel is not None,
                    limits={"R": kernel.registers} if kernel and kernel.registers else {},
                )
                routine.module = self
                routine.own = Belongings(section.info & cubin.SYMBOL_MASK)
        for index, section in enumerate(self.elf.sections):
            if section.info in found and _is_member(section):
                self._give(found[section.info].own, index)
        for symbol in self.symbols:
            if symbol.type == records.STT_FUNC and symbol.section in found:
                found[symbol.section].own.starts.append(symbol)
        for section in self.elf.of_type(cubin.SHT_CALLGRAPH, cubin.SHT_INFO):
            self.elf.contents(section)  # raises now, so that no member of a routine does later
        return found

    @cached_property
    def by_symbol(self) -> dict[int, "SassRoutine"]:
        return {each.own.symbol: each for each in self.functions.values() if each.own.symbol}

    @cached_property
    def call_graph(self) -> "CallGraph":
        from gpuasm.nvidia.binary.calls import CallGraph

        sections = self.elf.of_type(cubin.SHT_CALLGRAPH)
        return CallGraph(bytes(self.elf.contents(sections[0])) if sections else b"")

    @cached_property
    def direct_callees(self) -> dict[int, list[int]]:
        return self.call_graph.callees()

    @cached_property
    def banks(self) -> dict[int, bytes]:
        """The banks of tables of all functions."""
        return {index: bank for each in self.functions.values() for index, bank in each.own.banks.items()}

    @cached_property
    def shared_bank_sizes(self) -> dict[int, int]:
        """By number, the constant banks that all functions share."""
        sections = {bank: self.elf.find(f".nv.constant{bank}") for bank in range(cubin.CONSTANT_BANKS)}
        return {bank: section.size for bank, section in sections.items() if section}

    def inherit(self, other: Binary) -> None:
        assert isinstance(other, Cubin)
        super().inherit(other)
        self.symbols, self.kernels, self.declared = other.symbols, other.kernels, other.declared
        self.functions = {}
        for index, old in other.functions.items():
            data = self.contents(index)
            routine = self.functions[index] = old.with_data(old.data if data == old.data else data)
            routine.module = self

    def read_declarations(self) -> None:
        """Works out now what a build will ask of its original."""
        for routine in self.routines:
            _ = routine.fingerprint

    def contents(self, index: int) -> bytes:
        return bytes(self.elf.contents(self.elf.sections[index]))

    def _give(self, own: Belongings, index: int) -> None:
        section = own.sections[index] = self.elf.sections[index]
        if cubin.is_pending(section):
            own.relocations += self.elf.relocations(section)
        elif section.type == cubin.SHT_INFO:
            own.info += self.contents(index)
        elif section.name.startswith(cubin.TABLE_BANK):
            own.banks[index] = self.contents(index)


def _is_member(section: Section) -> bool:
    """Whether this belongs to the function whose section its `sh_info` names."""
    is_table = section.type in (records.SHT_REL, records.SHT_RELA)
    if not (section.flags & records.SHF_INFO_LINK or is_table or section.name.startswith(_MEMBER_NAMES)):
        return False
    return not records.is_code(section) and not cubin.is_second_form(section)


class SassRoutine(SassCode, Routine):
    """In a cubin, the address of an instruction is its offset."""

    #: Bare code has no module, and owns nothing.
    module: Cubin | None = None
    own = Belongings()
    _decoded: "Decoded | None" = None

    # What the module declares.

    @cached_property
    def attributes(self) -> list[Attribute]:
        return attributes.parse(self.own.info)

    def attribute(self, code: int) -> Attribute | None:
        return self._first_attributes.get(code)

    @cached_property
    def _first_attributes(self) -> dict[int, Attribute]:
        return {each.code: each for each in reversed(self.attributes)}

    def declared(self, code: int) -> int:
        """The value that `.nv.info` has for it, such as its `FRAME_SIZE`; 0 if none."""
        return self.module.declared.get((code, self.own.symbol), 0) if self.module else 0

    @cached_property
    def parameters(self) -> list[Parameter]:
        return [Parameter(offset, size) for offset, size in attributes.parameters(self.attributes)]

    @cached_property
    def parameter_span(self) -> range | None:
        """The offsets in constant bank 0 to which a launch copies the parameters."""
        bank = self.attribute(attributes.PARAM_CBANK)
        words = bank.words if bank else []
        if len(words) != 2:
            return None
        size, start = divmod(words[1], 1 << 16)
        return range(start, start + size)

    @property
    def threads(self) -> int | None:
        """The size of its blocks, or the largest, where it declares one."""
        shape = self.attribute(attributes.REQNTID) or self.attribute(attributes.MAX_THREADS)
        return prod(shape.words) if shape and shape.words else None

    @property
    def barriers(self) -> int:
        """How many named barriers it declares."""
        count = self.attribute(attributes.NUM_BARRIERS)
        flags = self.module.elf.sections[self.section].flags if self.module else 0
        return max(count.value if count else 0, cubin.barriers(flags))

    def member_size(self, kind: str) -> int | None:
        """The size of its own section of a kind, such as `constant0` or `shared`."""
        prefix = f".nv.{kind}."
        for section in self.own.sections.values():
            if section.name.startswith(prefix):
                return section.size
        return None

    @cached_property
    def callees(self) -> list["SassRoutine"]:
        """The other routines that the call graph leads to from here."""
        if not self.module or self.own.symbol not in self.module.direct_callees:
            return []
        from gpuasm.nvidia.binary.calls import reach

        reached = map(self.module.by_symbol.get, reach([self.own.symbol], self.module.direct_callees))
        return [each for each in reached if each and each.section != self.section]

    @cached_property
    def fingerprint(self) -> Hashable:
        if not self.module:
            return self.data
        return (
            self.data,
            self.own.info,
            tuple(self.limits.items()),
            tuple(map(self.declared, _DECLARED)),
            tuple(each.value for each in self.own.starts),
            tuple(each.size for each in self.own.sections.values()),
            tuple(self.own.banks.values()),
            tuple(self.module.shared_bank_sizes.items()),
            tuple(self.own.relocations),
            tuple((each.name, each.declared(attributes.REGCOUNT)) for each in self.callees),
        )

    # What its code does.

    @cached_property
    def jump_tables(self) -> dict[int, tuple[int, ...]]:
        """The targets that its attributes list for each indirect branch."""
        tables = {}
        for attribute in self.attributes if _TABLES_RECORD in self.own.info else ():
            if attribute.code == attributes.INDIRECT_BRANCH_TARGETS:
                for branch in attributes.indirect_branches(attribute.words) or ():
                    tables[branch.offset] = tuple(branch.targets)
        return tables

    @cached_property
    def jumps(self) -> dict[int, tuple[int, ...]]:
        """As `jump_tables`, and with no targets for each instruction that the linker completes."""
        return {**{each.offset: () for each in self.own.relocations}, **self.jump_tables}

    @cached_property
    def addresses(self) -> "Addresses":
        """The code addresses that nothing marks."""
        from gpuasm.nvidia.binary.addresses import Addresses, Surroundings

        symbols = self.module.symbols if self.module else []
        referenced = set()
        for _, _, number, addend in self.own.relocations:
            if addend and number < len(symbols) and symbols[number].section == self.section:
                referenced.add(symbols[number].value + addend)
        has_own_tables = self.own.banks or self.is_kernel
        surroundings = Surroundings(
            starts=sorted({each.value for each in self.own.starts}),
            tables=self.jump_tables,
            banks=self.own.banks,
            table_banks=self.module.banks if self.module and not has_own_tables else self.own.banks,
            relocated=frozenset(each.offset for each in self.own.relocations),
            referenced=frozenset(referenced),
        )
        return Addresses(self, surroundings)

    @property
    def decoded(self) -> "Decoded":
        """It is no `cached_property`, because in Python 3.11 that lets only one thread decode at a time."""
        if self._decoded is None:
            from gpuasm.nvidia.binary.decoded import Decoded

            self._decoded = Decoded(self.codec, self.data, self.address, self.jumps)
        return self._decoded

    @cached_property
    def transfers(self) -> "Mapping[int, Transfer]":
        from gpuasm.nvidia.binary import flow

        return flow.transfers(self.decoded)

    @cached_property
    def usage(self) -> "Usage":
        from gpuasm.nvidia.binary.usage import usage

        return usage(self.decoded, self.limits.get("R"))

    def is_load(self, index: int) -> bool:
        return bool(facts.of(self.mnemonic(index)).loads)

    @cached_property
    def has_context_fields(self) -> bool:  # type: ignore[override]
        return self.codec.arch in facts.HIDING_DESCRIPTORS

    def with_data(self, data: bytes) -> Self:
        copy = type(self)(
            self.name,
            self.codec,
            data,
            self.address,
            section=self.section,
            is_kernel=self.is_kernel,
            limits=self.limits,
        )
        copy.module = self.module
        copy.own = self.own
        return copy
