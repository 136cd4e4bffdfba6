"""What a code object holds: its target, kernel descriptors, metadata and functions."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from enum import IntEnum
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from gpuasm.amd.binary import descriptor
from gpuasm.amd.isa import processors, targets
from gpuasm.amd.isa.targets import TRUE16_FEATURE
from gpuasm.elf import records
from gpuasm.elf.reader import Buffer, Elf
from gpuasm.elf.records import Header, Section, Symbol, is_code
from gpuasm.errors import FormatError, TargetError, printable
from gpuasm.host.caching import cached_property
from gpuasm.host.parallel import in_order
from gpuasm.isa.codec import Codec

OS_ABI_HSA = 64
#: The ELF ABI version is the version of the code object less this.
VERSION_BIAS = 2
DESCRIPTOR_SUFFIX = ".kd"
#: An empty section that takes the read-only part of the data to the end of its page.
RELRO_PADDING = ".relro_padding"
PAGE = 0x1000

#: Processors that have no table, by the low byte of e_flags. Their modules can still be listed and replaced.
_OTHER_MACHINES = {
    0x20: "gfx600", 0x21: "gfx601", 0x22: "gfx700", 0x23: "gfx701", 0x24: "gfx702", 0x25: "gfx703",
    0x26: "gfx704", 0x3A: "gfx602", 0x3B: "gfx705", 0x40: "gfx940", 0x4B: "gfx941",
}  # fmt: skip
#: Where e_flags holds each feature: its two bits from version 4 on, and its one bit in version 3.
_FEATURE_BITS = {"sramecc": (10, 9), "xnack": (8, 8)}
_OFF, _ON = 2, 3
_MACHINE_MASK = 0xFF


class Relocation(IntEnum):
    """The types of relocation, without their prefix `R_AMDGPU_`."""

    NONE, ABS32_LO, ABS32_HI, ABS64, REL32, REL64, ABS32, GOTPCREL = range(8)
    GOTPCREL32_LO, GOTPCREL32_HI, REL32_LO, REL32_HI = range(8, 12)
    RELATIVE64, REL16 = 13, 14


class Location(NamedTuple):
    """A place in a code object: the index of a section, and an offset in it."""

    section: int
    offset: int


class Pending(NamedTuple):
    """A relocation that the linker or the loader has yet to apply. `symbol` is None if its index is bad."""

    type: int
    symbol: Symbol | None
    addend: int | None
    table: Section


class Descriptor(NamedTuple):
    """A kernel's descriptor. `entry` is None if it lies in no section of code."""

    #: The kernel's name, and the same with its suffix.
    name: str
    symbol: str
    location: Location
    data: bytes
    entry: Location | None
    #: As `descriptor.unpack` gives them.
    fields: Mapping[str, int]

    @property
    def wave_size(self) -> int:
        return 32 if self.fields.get("wavefront_size32") else 64

    @property
    def entry_field(self) -> Location:
        """Where it holds the distance to its entry."""
        return Location(self.location.section, self.location.offset + descriptor.ENTRY_OFFSET)


class Function(NamedTuple):
    """Code from a symbol, or from a start that has none and so no `names`, up to the next start at `limit`.

    Its symbol ends at `end`, which is None where none gives a size. Data among code is cut out like this too.
    """

    names: list[str]
    section: int
    start: int
    end: int | None
    limit: int
    wave_size: int
    kind: Literal["kernel", "function", "data"]

    @property
    def location(self) -> Location:
        return Location(self.section, self.start)

    @property
    def code_start(self) -> int:
        """Code with no symbol may follow data."""
        return self.end if self.kind == "data" and self.end else self.start


def target_id(header: Header) -> str:
    """Such as `gfx90a:xnack-`. A machine number that is not known here is spelled `gfx-0x7f`."""
    machine = header.flags & _MACHINE_MASK
    chip = processors.by_machine(machine)
    if not chip:
        return _OTHER_MACHINES.get(machine, f"gfx-{machine:#x}")
    name = chip.name
    for feature, (field, old_bit) in _FEATURE_BITS.items():
        if header.abi_version + VERSION_BIAS < 4:
            setting = _ON if header.flags >> old_bit & 1 else _OFF
        else:
            setting = header.flags >> field & 3
        if getattr(chip, feature) and setting >= _OFF:
            name += f":{feature}{'+' if setting == _ON else '-'}"
    return name


def between(offsets: Sequence[int], start: int, stop: int) -> Sequence[int]:
    """Those of the sorted `offsets` that lie from `start` up to `stop`."""
    return offsets[bisect_left(offsets, start) : bisect_left(offsets, stop)]


class CodeObject:
    """A linked or relocatable code object. Each part is read when it is first needed."""

    def __init__(self, data: Buffer) -> None:
        self.elf = Elf(data)
        if self.elf.header.machine != records.EM_AMDGPU:
            raise self.elf.damage(records.MACHINE_AT, "this is no AMD code object")
        self.is_linked = self.elf.header.type != records.ET_REL
        self._codecs: dict[int, Codec] = {}

    @cached_property
    def target(self) -> processors.Target:
        """Raises TargetError where the code cannot be decoded."""
        header = self.elf.header
        name = target_id(header)
        if not processors.is_known(name):
            raise TargetError(f"cannot decode code for {name}; `gpuasm targets` lists what is supported")
        if header.os_abi == OS_ABI_HSA and header.abi_version + VERSION_BIAS < 3:
            raise TargetError("cannot decode a code object of version 2; versions 3 to 6 are supported")
        return processors.target(name)

    @cached_property
    def chip(self) -> processors.Processor:
        """The processor. For one that has no table, another whose descriptors read the same."""
        machine = self.elf.header.flags & _MACHINE_MASK
        stand_in = "gfx942" if _OTHER_MACHINES.get(machine, "").startswith("gfx94") else "gfx803"
        return processors.by_machine(machine) or processors.processor(stand_in)

    def features(self, wave_size: int) -> str:
        """What `targets.codec` needs beside the target id, for a function with this wave size."""
        features = []
        if wave_size in self.chip.wave_sizes[1:]:
            features.append(f"+wavefrontsize{wave_size}")
        if self.needs_true16:
            features.append(TRUE16_FEATURE)
        return ",".join(features)

    @cached_property
    def needs_true16(self) -> bool:
        """Whether a word can be spelt only with halves of registers, where those are not the default.

        Nothing else in a file tells.
        """
        if self.target.true16 or not processors.target(self.target.id, TRUE16_FEATURE).true16:
            return False
        from gpuasm.amd.isa import halves

        older, newer = (targets.codec(self.target.id, features) for features in ("", TRUE16_FEATURE))

        def needs(span: Function) -> bool:
            code = self.contents(span.section)[span.code_start : span.limit]
            return halves.are_needed(older, newer, code)

        return any(in_order(needs, self.spans, lambda span: span.limit - span.start))

    def codec(self, wave_size: int) -> Codec:
        if wave_size not in self._codecs:
            self._codecs[wave_size] = targets.codec(self.target.id, self.features(wave_size))
        return self._codecs[wave_size]

    def contents(self, section: int) -> memoryview:
        return self.elf.contents(self.elf.sections[section])

    @cached_property
    def symbols(self) -> list[Symbol]:
        """The symbols that lie within a section. Each `value` is the offset in it."""
        sections = self.elf.sections
        inside = []
        for symbol in self.elf.symbols(in_sections=True):
            if symbol.section < len(sections) and symbol.type != records.STT_SECTION:
                section = sections[symbol.section]
                offset = symbol.value - section.address if self.is_linked else symbol.value
                if 0 <= offset <= section.size:
                    inside.append(Symbol(*symbol[:5], offset, symbol.size, symbol.name_offset))
        return inside

    def is_pending(self, relocations: Section) -> bool:
        """False for a table that the linker has applied, and only kept as a record."""
        return not self.is_linked or bool(relocations.flags & records.SHF_ALLOC)

    @cached_property
    def relocations(self) -> dict[Location, Pending]:
        """Those of loaded sections, by the place that each fills in."""
        elf = self.elf
        found = {}
        tables: dict[int, list[Symbol]] = {0: [Symbol()]}
        for table in filter(self.is_pending, elf.of_type(records.SHT_RELA, records.SHT_REL)):
            is_loaded = table.info < len(elf.sections) and elf.sections[table.info].flags & records.SHF_ALLOC
            if not self.is_linked and not is_loaded:
                continue
            has_symbols = table.link < len(elf.sections) and elf.linked(table).type in records.SYMBOL_TABLES
            if has_symbols and table.link not in tables:
                tables[table.link] = elf.symbols(elf.linked(table))
            symbols = tables.get(table.link, [])
            for offset, kind, number, addend in elf.relocations(table):
                at = self.locate(offset) if self.is_linked else Location(table.info, offset)
                if at:
                    found[at] = Pending(
                        kind, symbols[number] if number < len(symbols) else None, addend, table
                    )
        return found

    @cached_property
    def _loaded(self) -> list[tuple[int, int]]:
        """The address and index of each section in memory, in order."""
        if not self.is_linked:
            return []
        sections = enumerate(self.elf.sections)
        return sorted(
            (each.address, index) for index, each in sections if each.flags & records.SHF_ALLOC and each.size
        )

    def locate(self, address: int) -> Location | None:
        """The place of a linked address. The end of a section counts, unless another starts there."""
        position = bisect_right(self._loaded, (address, len(self.elf.sections)))
        if not position:
            return None
        start, index = self._loaded[position - 1]
        return Location(index, address - start) if address - start <= self.elf.sections[index].size else None

    @cached_property
    def descriptors(self) -> list[Descriptor]:
        found: dict[Location, Descriptor] = {}
        for symbol in self.symbols:
            if symbol.type == records.STT_OBJECT and symbol.name.endswith(DESCRIPTOR_SUFFIX):
                at = Location(symbol.section, symbol.value)
                data = bytes(self.contents(at.section)[at.offset : at.offset + descriptor.SIZE])
                if len(data) < descriptor.SIZE:
                    problem = f"the kernel descriptor {printable(symbol.name)} is cut short"
                    raise self.elf.damage(self.elf.sections[at.section].offset + at.offset, problem)
                name, fields = symbol.name.removesuffix(DESCRIPTOR_SUFFIX), descriptor.unpack(data, self.chip)
                found.setdefault(at, Descriptor(name, symbol.name, at, data, self._entry(at, data), fields))
        return [found[at] for at in sorted(found)]

    def _entry(self, at: Location, data: bytes) -> Location | None:
        distance, sections = descriptor.entry_distance(data), self.elf.sections
        entry: Location | None = Location(at.section, at.offset + distance)
        if self.is_linked:
            entry = self.locate(sections[at.section].address + at.offset + distance)
        else:
            pending = self.relocations.get(Location(at.section, at.offset + descriptor.ENTRY_OFFSET))
            if pending and pending.symbol and pending.type == Relocation.REL64:
                offset = pending.symbol.value + (pending.addend or 0) - descriptor.ENTRY_OFFSET
                entry = Location(pending.symbol.section, offset)
        if not entry or entry.section >= len(sections):
            return None
        section = sections[entry.section]
        return entry if is_code(section) and 0 <= entry.offset < section.size else None

    @cached_property
    def entries(self) -> dict[Location, list[Descriptor]]:
        """The descriptors that lead to each place.

        A compiler gives no code to a kernel that cannot be reached. The next function is then not its code.
        """
        functions = [each for each in self.symbols if each.type == records.STT_FUNC]
        sized = {(each.section, each.value) for each in functions if each.size}
        empty = {(each.name, (each.section, each.value)) for each in functions if not each.size}
        found: dict[Location, list[Descriptor]] = {}
        for each in self.descriptors:
            if each.entry and not (each.entry in sized and (each.name, each.entry) in empty):
                found.setdefault(each.entry, []).append(each)
        return found

    @cached_property
    def wave_size(self) -> int:
        """That of most kernels, which is taken for the other functions too."""
        sizes = [each.wave_size for each in self.descriptors]
        return max(self.chip.wave_sizes, key=sizes.count)

    @cached_property
    def starts(self) -> dict[Location, list[Symbol]]:
        """In order, each place in code where a section, a function or data starts; and its symbols."""
        sections = self.elf.sections
        found: dict[Location, list[Symbol]] = {at: [] for at in self.entries}
        found |= {
            Location(index, 0): [] for index, each in enumerate(sections) if is_code(each) and each.size
        }
        for symbol in self.symbols:
            section = sections[symbol.section]
            is_start = symbol.type == records.STT_FUNC or (symbol.type == records.STT_OBJECT and symbol.size)
            if is_start and is_code(section) and symbol.value < section.size:
                found.setdefault(Location(symbol.section, symbol.value), []).append(symbol)
        return dict(sorted(found.items()))

    @cached_property
    def spans(self) -> list[Function]:
        """The code from each of the `starts` to the next. Functions with no symbol may lie within one."""
        spans = []
        for at, following in pairwise([*self.starts, Location(0, 0)]):
            is_last = following.section != at.section
            spans.append(self._span(at, len(self.contents(at.section)) if is_last else following.offset))
        return spans

    def _span(self, at: Location, limit: int) -> Function:
        symbols, kernels = self.starts[at], self.entries.get(at, [])
        longest = max((symbol.size for symbol in symbols), default=0)
        end = min(at.offset + longest, limit) if longest else None
        names = [symbol.name for symbol in sorted(symbols, key=lambda symbol: not symbol.size)] + [
            each.name for each in kernels
        ]
        names = list(dict.fromkeys(names))
        if kernels:
            return Function(names, *at, end, limit, kernels[-1].wave_size, "kernel")
        is_data = {symbol.type for symbol in symbols} == {records.STT_OBJECT}
        return Function(names, *at, end, limit, self.wave_size, "data" if is_data else "function")

    @cached_property
    def metadata(self) -> list[Any]:
        """A document for each object that went into the file."""
        from gpuasm.amd.binary import metadata

        documents = []
        for section in self.elf.of_type(records.SHT_NOTE):
            for note in filter(metadata.is_metadata, self.elf.notes(section)):
                try:
                    documents.append(metadata.shared(note.data))
                except FormatError as error:
                    start = bytes(self.elf.contents(section)).find(note.data)
                    raise self.elf.damage(section.offset + start, str(error)) from None
        return documents
