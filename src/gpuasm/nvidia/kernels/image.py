"""Lays out a cubin's sections, symbols and segments as nvlink does, and writes the file."""

from typing import NamedTuple

from gpuasm.elf import records, writer
from gpuasm.elf.records import Header, Section, Segment, Symbol, align_up
from gpuasm.exact import layout

SYMBOLS = ".symtab"
_SECTION_NAMES, _SYMBOL_NAMES = ".shstrtab", ".strtab"
_CODE_FLAGS, _DATA_FLAGS = records.PF_R | records.PF_X, records.PF_R | records.PF_W


class _Entry(NamedTuple):
    header: Section
    data: bytes
    #: The names of the sections that its `sh_link` and its `sh_info` refer to.
    link: str = ""
    info: str = ""


class Image:
    """Sections are known by name until `number` has been called. Local symbols must be added first."""

    def __init__(self) -> None:
        self._entries: list[_Entry] = []
        self._symbols: list[tuple[Symbol, str]] = [(Symbol(), "")]
        #: The index of each symbol, and after `number` of each section.
        self.symbols: dict[str, int] = {}
        self.sections: dict[str, int] = {"": 0}
        self.add_section(Section(_SECTION_NAMES, records.SHT_STRTAB, align=1))
        self.add_section(Section(_SYMBOL_NAMES, records.SHT_STRTAB, align=1))
        table = Section(SYMBOLS, records.SHT_SYMTAB, align=8, entry_size=records.SYMBOL.size)
        self.add_section(table, link=_SYMBOL_NAMES)

    def add_symbol(self, symbol: Symbol, section: str = "") -> None:
        self.symbols[symbol.name] = len(self._symbols)
        self._symbols.append((symbol, section))

    def add_section(self, header: Section, data: bytes = b"", *, link: str = "", info: str = "") -> None:
        """A section that `info` names makes this one a part of that function."""
        if info:
            header = header._replace(flags=header.flags | records.SHF_INFO_LINK)
        self._entries.append(_Entry(header.with_standard_type(records.EM_CUDA), data, link, info))

    def number(self) -> None:
        """Puts the sections in the order of the segments that load them."""
        self._entries.sort(key=lambda entry: _rank(entry.header))
        self.sections |= {entry.header.name: index for index, entry in enumerate(self._entries, 1)}

    def write(self, header: Header) -> bytes:
        symbol_names, section_names = writer.StringTable(), writer.StringTable()
        symbols = [symbol._replace(section=self.sections[section]) for symbol, section in self._symbols]
        name_offsets = [section_names.add(entry.header.name) for entry in self._entries]
        tables = {SYMBOLS: writer.pack_symbols(symbols, symbol_names)}
        tables |= {_SYMBOL_NAMES: bytes(symbol_names.data), _SECTION_NAMES: bytes(section_names.data)}
        local_count = sum(symbol.binding == records.STB_LOCAL for symbol in symbols)

        headers = [Section()]
        contents = [b""]
        end = records.HEADER.size
        for (section, data, link, info), name_offset in zip(self._entries, name_offsets, strict=True):
            data = tables.get(section.name, data)
            placed = section._replace(
                name_offset=name_offset,
                offset=align_up(end, section.align),
                size=section.size or len(data),
                link=self.sections[link],
                info=local_count if section.name == SYMBOLS else section.info or self.sections[info],
            )
            headers.append(placed)
            contents.append(data)
            end = placed.offset + len(data)
        header = header._replace(
            sections_offset=align_up(end, layout.TABLE_ALIGNMENT),
            section_count=len(headers),
            names_section=self.sections[_SECTION_NAMES],
        )
        segments = []
        if header.type == records.ET_EXEC:
            offset = header.sections_offset + len(headers) * records.SECTION.size
            segments = _segments(headers, offset)
            header = header._replace(
                segments_offset=offset, segment_size=records.SEGMENT.size, segment_count=len(segments)
            )
        return bytes(writer.write(header, headers, contents, segments))


def _rank(section: Section) -> tuple[bool, bool, bool, bool]:
    """What is not loaded, then constants, code, variables with contents, and those without."""
    is_loaded, is_writable = section.flags & records.SHF_ALLOC != 0, section.flags & records.SHF_WRITE != 0
    return is_loaded, is_writable, records.is_code(section), section.type == records.SHT_NOBITS


def _segments(sections: list[Section], table_offset: int) -> list[Segment]:
    loaded = [section for section in sections if section.flags & records.SHF_ALLOC]
    groups = {
        _CODE_FLAGS: [section for section in loaded if not section.flags & records.SHF_WRITE],
        _DATA_FLAGS: [section for section in loaded if section.flags & records.SHF_WRITE],
    }
    loads = [
        layout.span(group, has_addresses=False)._replace(type=records.PT_LOAD, flags=flags)
        for flags, group in groups.items()
        if group
    ]
    size = (len(loads) + 2) * records.SEGMENT.size
    table = Segment(records.PT_PHDR, _CODE_FLAGS, table_offset, file_size=size, memory_size=size)
    segments = [table, *loads, table._replace(type=records.PT_LOAD)]
    return [segment._replace(align=layout.TABLE_ALIGNMENT) for segment in segments]
