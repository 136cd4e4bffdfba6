"""A relocatable code object in memory, and the file that llvm-mc would write for it."""

import re
import struct
from collections.abc import Iterable
from typing import NamedTuple

from gpuasm.amd.binary.codeobject import OS_ABI_HSA, VERSION_BIAS, Relocation
from gpuasm.amd.isa.processors import Target
from gpuasm.elf import records as elf
from gpuasm.elf import writer
from gpuasm.elf.dwarf.editor import leb128
from gpuasm.errors import Error, TargetError, printable
from gpuasm.source.statement import Place

CODE_OBJECT_VERSIONS = (4, 5, 6)
HSA_TRIPLE = "amdgcn-amd-amdhsa"
SHT_INIT_ARRAY, SHT_FINI_ARRAY = 14, 15
SHF_GROUP, SHF_GNU_RETAIN, SHF_EXCLUDE = 0x200, 0x200000, 0x80000000
#: The section number of a variable in the LDS, whose address the linker or the loader picks.
SHN_AMDGPU_LDS = 0xFF00

#: LLVM after 22 calls the architecture `amdgpu`, and may add the version of a processor or of its family.
_ARCHITECTURE = re.compile(r"amdgcn|amdgpu(?:(?P<major>\d+)(?:\.(?P<rest>\d[0-9a-f]?))?)?")
_OS_ABIS = {"": 0, "unknown": 0, "amdhsa": OS_ABI_HSA, "amdpal": 65, "mesa3d": 66}
_SHT_GROUP, _SHT_LLVM_ADDRSIG, _GRP_COMDAT = 17, 0x6FFF4C03, 1
#: The types of the sections that lie behind all others, in order; and of those that link to the symbols.
_RANKS = {_SHT_GROUP: 1, elf.SHT_SYMTAB: 2, elf.SHT_RELA: 3, _SHT_LLVM_ADDRSIG: 4, elf.SHT_STRTAB: 5}
_NAMING_SYMBOLS = (_SHT_GROUP, elf.SHT_RELA, _SHT_LLVM_ADDRSIG)
_MAX_FILE_SIZE = 320 << 20
#: In the header's flags, a feature has two bits with HSA: for any, off or on. Else it has one.
_FEATURES_SHIFT = 8
_FEATURE_STATES = {None: 1, False: 2, True: 3}
_GENERIC_VERSION = 1 << 24
_FIRST_GENERIC_VERSION = 6  # of code objects


class Platform(NamedTuple):
    """What an object is built for. `triple` has its four parts."""

    target: Target
    triple: tuple[str, ...]
    version: int = CODE_OBJECT_VERSIONS[-1]

    @property
    def is_hsa(self) -> bool:
        return self.triple[2] == "amdhsa"

    @property
    def name(self) -> str:
        """As `.amdgcn_target` spells it."""
        return "-".join([*self.triple, self.target.id if self.is_hsa else self.target.processor.name])

    def header(self, kind: int) -> elf.Header:
        chip = self.target.processor
        flags = chip.machine
        settings = (chip.xnack, self.target.xnack), (chip.sramecc, self.target.sramecc)
        for position, (exists, setting) in enumerate(settings):
            if exists and self.is_hsa:
                flags |= _FEATURE_STATES[setting] << (_FEATURES_SHIFT + 2 * position)
            elif exists and setting is not False:
                flags |= 1 << (_FEATURES_SHIFT + position)
        if chip.generic and self.is_hsa:
            if self.version < _FIRST_GENERIC_VERSION:
                raise TargetError(f"{chip.name} needs code object version {_FIRST_GENERIC_VERSION}")
            flags |= _GENERIC_VERSION
        abi_version = self.version - VERSION_BIAS if self.is_hsa else 0
        return elf.Header(
            _OS_ABIS[self.triple[2]], abi_version, type=kind, machine=elf.EM_AMDGPU, flags=flags
        )


def parse_triple(triple: str) -> tuple[str, ...]:
    """The architecture, vendor, operating system and environment. As in LLVM, the vendor may be left out."""
    parts = triple.split("-")
    if parts[1:2] and parts[1] in _OS_ABIS and _OS_ABIS[parts[1]]:
        parts.insert(1, "")
    # A part that is written empty is unknown; one that is missing stays empty.
    parts = [part or "unknown" for part in parts] + [""] * (4 - len(parts))
    if len(parts) > 4 or not _ARCHITECTURE.fullmatch(parts[0]) or parts[2] not in _OS_ABIS:
        raise TargetError(f"unsupported triple '{printable(triple)}'; use {HSA_TRIPLE}, or amdgcn")
    return tuple(parts)


def triple_processor(triple: str) -> str | None:
    """The processor that a triple names: gfx90a for `amdgpu9.0a`, and gfx10-3-generic for `amdgpu10.3`."""
    found = _ARCHITECTURE.fullmatch(parse_triple(triple)[0])
    if not found or not found["major"]:
        return None
    major, rest = found["major"], found["rest"] or ""
    if len(rest) == 2:
        return f"gfx{major}{rest}"
    return f"gfx{major}-{rest}-generic" if rest else f"gfx{major}-generic"


class Reference(NamedTuple):
    """A relocation, with the source that asked for it. `symbol` is an index."""

    offset: int
    type: Relocation
    symbol: int
    addend: int
    place: Place


class Contents(NamedTuple):
    """A section. `group` is the index of the symbol that names its group, or 0."""

    header: elf.Section
    data: bytes
    references: list[Reference]
    group: int = 0
    is_comdat: bool = False


class Object(NamedTuple):
    """Both lists start with a null entry, and local symbols come first.

    A symbol's `section` and a section's `link` are indices into `sections`. An undefined local symbol is the
    name of a group.
    """

    platform: Platform
    sections: list[Contents]
    symbols: list[elf.Symbol]
    #: The symbols whose addresses are significant; None if that is not recorded.
    significant: list[int] | None = None


class _File:
    """The sections of a file so far. The first after the null one holds all of its strings."""

    def __init__(self) -> None:
        self.headers = [elf.Section(), elf.Section(".strtab", elf.SHT_STRTAB, align=1)]
        self.contents = [b"", b""]
        #: The number in the file of each section of the object, and of the group that each symbol names.
        self.numbers: dict[int, int] = {}
        self.groups: dict[int, int] = {}

    def add(self, header: elf.Section, data: bytes) -> int:
        self.headers.append(header)
        self.contents.append(data)
        return len(self.headers) - 1

    def add_contents(self, index: int, section: Contents) -> None:
        """Adds a section of the object, with its group and its relocations."""
        if section.group and section.group not in self.groups:
            flags = _GRP_COMDAT if section.is_comdat else 0
            group = elf.Section(".group", _SHT_GROUP, info=section.group, align=4, entry_size=4)
            self.groups[section.group] = self.add(group, struct.pack("<I", flags))
        number = self.numbers[index] = self.add(section.header, section.data)
        if section.references:
            rows = (elf.Relocation(*reference[:4]) for reference in section.references)
            self.add(_relocations_header(section, number), writer.pack_relocations(rows))
        if section.group:
            for member in range(number, len(self.headers)):
                self.contents[self.groups[section.group]] += struct.pack("<I", member)

    def link_sections(self) -> None:
        """Turns each link to a section of the object into its number in the file."""
        self.headers = [header._replace(link=self.numbers.get(header.link, 0)) for header in self.headers]

    def section_of(self, index: int, symbol: elf.Symbol) -> int:
        if symbol.section:
            return self.numbers.get(symbol.section, symbol.section)
        return self.groups.get(index, 0) if symbol.binding == elf.STB_LOCAL else 0

    def lay_out(self, name_offsets: dict[str, int], symbol_table: int) -> int:
        """Completes the headers, and returns the end of the contents."""
        end = elf.HEADER.size
        for index in sorted(range(1, len(self.headers)), key=lambda n: _RANKS.get(self.headers[n].type, 0)):
            header, size = self.headers[index], len(self.contents[index])
            self.headers[index] = header._replace(
                name_offset=name_offsets[header.name],
                offset=elf.align_up(end, header.align),
                size=header.size or size,
                link=symbol_table if header.type in _NAMING_SYMBOLS else header.link,
            )
            end = self.headers[index].offset + size
        return end


def write(code: Object) -> bytes:
    """The relocatable file. Its sections and strings are in llvm-mc's order, so the two can be compared."""
    file = _File()
    for index, section in enumerate(code.sections[1:], 1):
        file.add_contents(index, section)
    file.link_sections()
    if code.significant is not None:
        header = elf.Section(".llvm_addrsig", _SHT_LLVM_ADDRSIG, SHF_EXCLUDE, align=1)
        file.add(header, b"".join(map(leb128, code.significant)))

    named = (symbol.name for symbol in code.symbols if symbol.type != elf.STT_SECTION)
    file.contents[1], offsets = _shared_tails([".symtab", *named, *(header.name for header in file.headers)])
    symbols = [
        symbol._replace(
            name_offset=0 if symbol.type == elf.STT_SECTION else offsets[symbol.name],
            section=file.section_of(index, symbol),
        )
        for index, symbol in enumerate(code.symbols)
    ]
    table = file.add(symbol_table_header(".symtab", symbols, strings=1), writer.pack_symbols(symbols))
    end = file.lay_out(offsets, table)
    check_size(end)
    file_header = code.platform.header(elf.ET_REL)._replace(
        sections_offset=elf.align_up(end, 8), section_count=len(file.headers), names_section=1
    )
    return bytes(writer.write(file_header, file.headers, file.contents))


def check_size(size: int) -> None:
    if size > _MAX_FILE_SIZE:
        raise Error(f"with its padding, the file would pass the limit of {_MAX_FILE_SIZE >> 20} MiB")


def symbol_table_header(name: str, symbols: list[elf.Symbol], strings: int = 0) -> elf.Section:
    local_count = sum(symbol.binding == elf.STB_LOCAL for symbol in symbols)
    return elf.Section(
        name, elf.SHT_SYMTAB, link=strings, info=local_count, align=8, entry_size=elf.SYMBOL.size
    )


def _relocations_header(section: Contents, number: int) -> elf.Section:
    flags = SHF_GROUP if section.group else elf.SHF_INFO_LINK
    name = ".rela" + section.header.name
    return elf.Section(name, elf.SHT_RELA, flags, info=number, align=8, entry_size=elf.RELA.size)


def _shared_tails(names: Iterable[str]) -> tuple[bytes, dict[str, int]]:
    """A string table in which a name that ends another lies inside it, and the offset of each name."""
    table = bytearray(1)
    offsets = {"": 0}
    # Sorted by their reversed bytes, downward, a name comes right after one that it ends.
    reversed_names = [(elf.encode_name(name)[::-1], name) for name in set(names) - {""}]
    for backward, name in sorted(reversed_names, reverse=True):
        text = backward[::-1] + b"\0"
        if not table.endswith(text):
            table += text
        offsets[name] = len(table) - len(text)
    return bytes(table), offsets
