"""Reads an ELF file lazily and without copying it. Any damage is a FormatError that names the offset."""

from functools import cached_property
from mmap import mmap
from struct import Struct

from gpuasm.elf import _tables, records
from gpuasm.elf.records import Header, Note, Relocation, Section, Segment, Symbol, align_up, decode_name
from gpuasm.errors import FormatError, printable

Buffer = bytes | bytearray | memoryview | mmap

#: Names may overlap in a string table, so a small file could otherwise name gigabytes.
_NAME_BYTES_PER_FILE_BYTE = 64
#: The lowest type of a section that ELF leaves to a processor's vendor.
_VENDOR_TYPES = 0x70000000


def is_elf(data: Buffer) -> bool:
    return data[:4] == records.MAGIC


class Elf:
    """A view of the file in `data`. `base` is its offset inside a larger file, for messages only."""

    def __init__(self, data: Buffer, base: int = 0) -> None:
        self.data, self.base = memoryview(data), base
        if not is_elf(self.data):
            raise self.damage(0, "not an ELF file")
        identity, *fields = records.HEADER.unpack(self.slice(0, records.HEADER.size, "the ELF header"))
        if identity != records.IDENTITY:
            raise self.damage(4, "only little-endian 64-bit ELF files of version 1 are supported")
        self.header = Header(*fields)
        self._strings: dict[Section, bytes] = {}
        self._name_budget = _NAME_BYTES_PER_FILE_BYTE * len(self.data)

    def damage(self, offset: int, problem: str) -> FormatError:
        """The error to raise for a problem at `offset` of this file."""
        return FormatError(f"offset {self.base + offset:#x}: {problem}")

    def slice(self, offset: int, size: int, what: str) -> memoryview:
        if size and offset + size > len(self.data):
            end = self.base + len(self.data)
            raise self.damage(offset, f"{what} ({size} bytes) runs past the end of the file at {end:#x}")
        return self.data[offset : offset + size]

    @cached_property
    def sections(self) -> list[Section]:
        """Every section by index, the null one included."""
        header = self.header
        if not header.sections_offset:
            return []
        offset, size = header.sections_offset, header.section_size
        first = self._headers(records.SECTION, offset, size, 1, "section")
        zero = _nameless_section(first, 0)  # holds the numbers that are too large for the file header
        count = header.section_count or zero.size
        rows = self._headers(records.SECTION, offset, size, count, "section")
        index = zero.link if header.names_section == records.SHN_XINDEX else header.names_section
        if index and index >= count:
            raise self.damage(
                records.NAMES_SECTION_AT, f"the section names are in section {index}, of only {count}"
            )
        strings = None
        if index:
            table = _nameless_section(rows, index)
            strings = bytes(self.slice(table.offset, table.size, "the table of section names"))
        try:
            sections = _tables.sections(rows, strings, self._name_budget, Section)
        except ValueError as error:
            raise self._bad_name(error, offset, size) from None
        return [
            each.with_standard_type(header.machine) if each.type >= _VENDOR_TYPES else each
            for each in sections
        ]

    @cached_property
    def segments(self) -> list[Segment]:
        header = self.header
        if not header.segment_count:
            return []
        place = header.segments_offset, header.segment_size, header.segment_count
        rows = self._headers(records.SEGMENT, *place, "program")
        return [Segment(*row) for row in records.SEGMENT.iter_unpack(rows)]

    @cached_property
    def _by_name(self) -> dict[str, Section]:
        return {section.name: section for section in reversed(self.sections)}

    def find(self, name: str) -> Section | None:
        """The first section with this name."""
        return self._by_name.get(name)

    def of_type(self, *types: int) -> list[Section]:
        return [section for section in self.sections if section.type in types]

    def linked(self, section: Section) -> Section:
        """The section that `section.link` names."""
        if section.link >= len(self.sections):
            problem = f"{_title(section)} links to section {section.link}, of only {len(self.sections)}"
            raise self.damage(section.offset, problem)
        return self.sections[section.link]

    def contents(self, section: Section) -> memoryview:
        """Empty for a section that takes no room in the file."""
        if section.type in records.WITHOUT_BYTES:
            return self.data[:0]
        if section.offset + section.size <= len(self.data):
            return self.data[section.offset : section.offset + section.size]
        return self.slice(section.offset, section.size, _title(section))

    def strings(self, table: Section) -> bytes:
        """The contents of a string table, which are copied only once."""
        if table not in self._strings:
            self._strings[table] = bytes(self.contents(table))
        return self._strings[table]

    def extent(self) -> int:
        """Where the last part ends, which an ELF file does not state. Every part must be there."""
        header = self.header
        parts = [
            (0, records.HEADER.size),
            (header.sections_offset, len(self.sections) * header.section_size),
            (header.segments_offset, len(self.segments) * header.segment_size),
            *((each.offset, len(self.contents(each))) for each in self.sections),
        ]
        return max(offset + size for offset, size in parts if size)

    def symbols(self, table: Section | None = None, *, in_sections: bool = False) -> list[Symbol]:
        """A table's symbols by index, the null one included. The default is `.symtab`, else `.dynsym`.

        With `in_sections`, only those that lie in a section, and so no longer by index.
        """
        if table is None:
            tables = self.of_type(records.SHT_SYMTAB) or self.of_type(records.SHT_DYNSYM)
            if not tables:
                return []
            table = tables[0]
        rows = self._entries(records.SYMBOL, table)
        strings = self.strings(self.linked(table))
        try:
            return _tables.symbols(rows, strings, self._name_budget, Symbol, in_sections)
        except ValueError as error:
            raise self._bad_name(error, table.offset, records.SYMBOL.size) from None

    def relocations(self, section: Section) -> list[Relocation]:
        """The entries of an `SHT_REL` or `SHT_RELA` section. Symbol indices are not checked."""
        layout = records.REL if section.type == records.SHT_REL else records.RELA
        return [Relocation(*row) for row in layout.iter_unpack(self._entries(layout, section))]

    def notes(self, section: Section | None = None) -> list[Note]:
        """The notes of one section, or of all."""
        if section is None:
            return [note for each in self.of_type(records.SHT_NOTE) for note in self.notes(each)]
        data = self.contents(section)
        notes = []
        at = 0
        while at < len(data):
            name = at + records.NOTE.size
            if name > len(data):
                raise self.damage(section.offset + at, f"a note's header is cut short in {_title(section)}")
            name_size, size, kind = records.NOTE.unpack_from(data, at)
            start = align_up(name + name_size, 4)
            if start + size > len(data):
                raise self.damage(section.offset + at, f"a note runs past the end of {_title(section)}")
            owner = decode_name(bytes(data[name : name + name_size]).removesuffix(b"\0"))
            notes.append(Note(owner, kind, bytes(data[start : start + size])))
            at = align_up(start + size, 4)
        return notes

    def _headers(self, layout: Struct, offset: int, size: int, count: int, kind: str) -> memoryview:
        if size != layout.size:
            raise self.damage(offset, f"a {kind} header takes {layout.size} bytes, but the file says {size}")
        return self.slice(offset, size * count, f"the table of {kind} headers")

    def _entries(self, layout: Struct, section: Section) -> memoryview:
        data = self.contents(section)
        if len(data) % layout.size:
            problem = f"{_title(section)} holds {len(data)} bytes, which is no multiple of {layout.size}"
            raise self.damage(section.offset, problem)
        return data

    def _bad_name(self, error: ValueError, table_offset: int, row_size: int) -> FormatError:
        row, start, problem = error.args
        return self.damage(table_offset + row * row_size, f"the name at {start:#x} {problem}")


def _nameless_section(headers: memoryview, index: int) -> Section:
    _, *fields = records.SECTION.unpack_from(headers, index * records.SECTION.size)
    return Section("", *fields)


def _title(section: Section) -> str:
    return f"section {printable(section.name)}"
