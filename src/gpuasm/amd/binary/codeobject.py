"""What a code object holds: its target, kernel descriptors, metadata and functions."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from enum import IntEnum
from functools import cached_property
from typing import Any, Literal, NamedTuple

from gpuasm.amd.binary import descriptor
from gpuasm.amd.isa import processors, targets, undecoded
from gpuasm.amd.isa.targets import TRUE16_FEATURE
from gpuasm.elf import records
from gpuasm.elf.reader import Buffer, Elf
from gpuasm.elf.records import Header, Kernel, Section, Symbol, is_code
from gpuasm.errors import FormatError, TargetError, printable
from gpuasm.host.parallel import in_order
from gpuasm.isa.codec import Codec

OS_ABI_HSA = 64
#: The ELF ABI version is the version of the code object less this.
VERSION_BIAS = 2
DESCRIPTOR_SUFFIX = ".kd"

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


class Descriptor(NamedTuple):
    """A kernel's descriptor. `name` has no suffix. `entry` is None if it lies in no section of code."""

    name: str
    location: Location
    data: bytes
    entry: Location | None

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


def target_id(header: Header) -> str:
    """Such as `gfx90a:xnack-`. A machine number that is not known here is spelled `gfx-0x7f`."""
    machine = header.flags & _MACHINE_MASK
    if not (chip := processors.by_machine(machine)):
        return _OTHER_MACHINES.get(machine, f"gfx-{machine:#x}")
    name = chip.name
    for feature, (field, old_bit) in _FEATURE_BITS.items():
        is_old = header.abi_version + VERSION_BIAS < 4
        setting = _OFF + (header.flags >> old_bit & 1) if is_old else header.flags >> field & 3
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
        if not processors.is_known(name := target_id(header)):
            raise TargetError(f"cannot decode code for {name}; `gpuasm targets` lists what is supported")
        if header.os_abi == OS_ABI_HSA and header.abi_version + VERSION_BIAS < 3:
            raise TargetError("cannot decode a code object of version 2; versions 3 to 6 are supported")
        return processors.target(name)

    def features(self, wave_size: int) -> str:
        """What `targets.codec` needs beside the target id, for a function with this wave size."""
        features = [f"+wavefrontsize{wave_size}"] * (wave_size in self.target.processor.wave_sizes[1:])
        return ",".join(features + [TRUE16_FEATURE] * self.needs_true16)

    @cached_property
    def needs_true16(self) -> bool:
        """Whether a word decodes only with halves of registers, where those are not the default spelling.

        Nothing else in a file tells. That spelling also reads every word of the older one.
        """
        if self.target.true16 or not processors.target(self.target.id, TRUE16_FEATURE).true16:
            return False
        older, newer = (targets.codec(self.target.id, features) for features in ("", TRUE16_FEATURE))

        def needs(span: Function) -> bool:
            start = span.end or span.start if span.kind == "data" else span.start
            code = self.elf.contents(self.elf.sections[span.section])[start : span.limit]
            return any(newer.engine.decode_each(undecoded.words(older, code)))

        return any(in_order(needs, self.spans, lambda span: span.limit - span.start))

    def codec(self, wave_size: int) -> Codec:
        if wave_size not in self._codecs:
            self._codecs[wave_size] = targets.codec(self.target.id, self.features(wave_size))
        return self._codecs[wave_size]

    @cached_property
    def symbols(self) -> list[Symbol]:
        """The symbols that lie within a section. Each `value` is the offset in it."""
        sections, inside = self.elf.sections, []
        for symbol in self.elf.symbols(in_sections=True):
            if symbol.section < len(sections):
                section = sections[symbol.section]
                offset = symbol.value - section.address * self.is_linked
                if 0 <= offset <= section.size and symbol.type != records.STT_SECTION:
                    inside.append(Symbol._make((*symbol[:5], offset, *symbol[6:])))
        return inside

    def is_pending(self, relocations: Section) -> bool:
        """False for a table that the linker has applied, and only kept as a record."""
        return not self.is_linked or bool(relocations.flags & records.SHF_ALLOC)

    @cached_property
    def _loaded(self) -> list[tuple[int, int]]:
        """The address and index of each section in memory, in order."""
        loaded = (i for i, s in enumerate(self.elf.sections) if s.flags & records.SHF_ALLOC and s.size)
        return sorted((self.elf.sections[i].address, i) for i in loaded) if self.is_linked else []

    def locate(self, address: int) -> Location | None:
        """The place of a linked address. The end of a section counts, unless another starts there."""
        if not (position := bisect_right(self._loaded, (address, len(self.elf.sections)))):
            return None
        start, index = self._loaded[position - 1]
        return Location(index, address - start) if address - start <= self.elf.sections[index].size else None

    @cached_property
    def descriptors(self) -> list[Descriptor]:
        found: dict[Location, Descriptor] = {}
        for symbol in self.symbols:
            if symbol.type == records.STT_OBJECT and symbol.name.endswith(DESCRIPTOR_SUFFIX):
                section, at = self.elf.sections[symbol.section], Location(symbol.section, symbol.value)
                data = bytes(self.elf.contents(section)[at.offset : at.offset + descriptor.SIZE])
                if len(data) < descriptor.SIZE:
                    problem = f"the kernel descriptor {printable(symbol.name)} is cut short"
                    raise self.elf.damage(section.offset + at.offset, problem)
                name = symbol.name.removesuffix(DESCRIPTOR_SUFFIX)
                found.setdefault(at, Descriptor(name, at, data, self._entry(at, data)))
        return [found[at] for at in sorted(found)]

    def _entry(self, at: Location, data: bytes) -> Location | None:
        distance = descriptor.entry_distance(data)
        entry: Location | None
        if self.is_linked:
            entry = self.locate(self.elf.sections[at.section].address + at.offset + distance)
        else:
            field = Location(at.section, at.offset + descriptor.ENTRY_OFFSET)
            entry = self._relocated_entries.get(field, Location(at.section, at.offset + distance))
        if entry and entry.section < len(self.elf.sections):
            section = self.elf.sections[entry.section]
            return entry if is_code(section) and 0 <= entry.offset < section.size else None
        return None

    @cached_property
    def _relocated_entries(self) -> dict[Location, Location]:
        entries, tables = {}, {}
        for table in self.elf.of_type(records.SHT_RELA):
            if table.link not in tables:
                tables[table.link] = self.elf.symbols(self.elf.linked(table))
            for offset, kind, index, addend in self.elf.relocations(table):
                if kind == Relocation.REL64 and index < len(tables[table.link]):
                    symbol = tables[table.link][index]
                    entry = symbol.value + (addend or 0) - descriptor.ENTRY_OFFSET
                    entries[Location(table.info, offset)] = Location(symbol.section, entry)
        return entries

    @cached_property
    def wave_size(self) -> int:
        """That of most kernels, which is taken for the other functions too."""
        chip = self.target.processor
        return max(chip.wave_sizes, key=[descriptor.wave_size(d.data, chip) for d in self.descriptors].count)

    @cached_property
    def functions(self) -> list[Function]:
        """They cover every section of code, in order."""
        from gpuasm.amd.binary import unnamed

        return [function for span in self.spans for function in unnamed.split(self, span)]

    @cached_property
    def spans(self) -> list[Function]:
        """As `functions`, but cut only at symbols, kernels' entries and the starts of sections."""
        chip, sections = self.target.processor, self.elf.sections
        waves = {d.entry: descriptor.wave_size(d.data, chip) for d in self.descriptors if d.entry}
        starts: dict[Location, list[Symbol]] = {at: [] for at in waves}
        starts |= {Location(i, 0): [] for i, s in enumerate(sections) if is_code(s) and s.size}
        for symbol in self.symbols:
            section = sections[symbol.section]
            is_start = symbol.type == records.STT_FUNC or (symbol.type == records.STT_OBJECT and symbol.size)
            if is_start and is_code(section) and symbol.value < section.size:
                starts.setdefault(Location(symbol.section, symbol.value), []).append(symbol)
        kernel_names = {d.entry: [d.name] for d in self.descriptors}
        order, functions = sorted(starts), []
        for at, following in zip(order, [*order[1:], None], strict=False):
            size = len(self.elf.contents(sections[at.section]))
            limit = following.offset if following and following.section == at.section else size
            longest = max((symbol.size for symbol in starts[at]), default=0)
            end = min(at.offset + longest, limit) if longest else None
            names = list(dict.fromkeys([symbol.name for symbol in starts[at]] + kernel_names.get(at, [])))
            function = Function(names, *at, end, limit, waves.get(at, self.wave_size), "function")
            if at in waves:
                function = function._replace(kind="kernel")
            elif {symbol.type for symbol in starts[at]} == {records.STT_OBJECT}:
                function = function._replace(kind="data")
            functions.append(function)
        return functions

    @cached_property
    def metadata(self) -> list[Any]:
        """A document for each object that went into the file."""
        from gpuasm.amd.binary import metadata

        documents = []
        for section in self.elf.of_type(records.SHT_NOTE):
            for note in filter(metadata.is_metadata, self.elf.notes(section)):
                try:
                    documents.append(metadata.decode(note.data))
                except FormatError as error:
                    start = bytes(self.elf.contents(section)).find(note.data)
                    raise self.elf.damage(section.offset + start, str(error)) from None
        return documents

    def kernels(self) -> list[Kernel]:
        """Counts come from the metadata, and else from the descriptors, which round them up."""
        from gpuasm.amd.binary import metadata

        chip = processors.by_machine(self.elf.header.flags & _MACHINE_MASK) or processors.processor("gfx803")
        entries = metadata.kernels(self.metadata)
        sizes = {(s.section, s.value): s.size for s in self.symbols if s.type == records.STT_FUNC}
        kernels = []
        for each in self.descriptors:
            entry = entries.get(each.name + DESCRIPTOR_SUFFIX, {})
            counts = descriptor.unpack(each.data, chip)
            for name in ("vgpr_count", "sgpr_count", "agpr_count"):
                if type(count := entry.get(f".{name}")) is int:
                    counts[name] = count
            kernel = Kernel(
                each.name,
                registers=counts["vgpr_count"],
                shared_memory=counts.get("group_segment_fixed_size", 0),
                local_memory=counts.get("private_segment_fixed_size", 0),
                code_size=sizes.get(each.entry, 0) if each.entry else 0,
                scalar_registers=counts.get("sgpr_count", 0),
                accumulator_registers=counts.get("agpr_count", 0),
            )
            kernels.append(kernel)
        return kernels
