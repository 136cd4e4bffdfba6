"""Opens the debug sections of a file only to read them."""

import struct
import zlib

from gpuasm.elf import records
from gpuasm.elf.dwarf.editor import SHF_COMPRESSED, DwarfError, Editor, Link
from gpuasm.elf.reader import Elf
from gpuasm.elf.records import Section

_WANTED = (
    ".debug_line", ".debug_line_str", ".debug_str", ".debug_info", ".debug_abbrev", ".debug_addr",
    ".debug_ranges", ".debug_rnglists",
)  # fmt: skip
_COMPRESSION_HEADER = struct.Struct("<I4xQ8x")  # the method, and the plain size
_ZLIB, _ZSTD = 1, 2
_MAX_SIZE = 512 << 20


def open_sections(elf: Elf) -> dict[str, Editor]:
    """An editor for each section that source lines are read from, by name. None of them moves an address."""
    editors = {
        index: Editor(section.name, index, _contents(elf, section), lambda space, address: address)
        for index, section in enumerate(elf.sections)
        if section.name in _WANTED
    }
    for table in elf.of_type(records.SHT_REL, records.SHT_RELA):
        if table.info not in editors:
            continue
        symbols = elf.symbols(elf.linked(table))
        for offset, _, number, addend in elf.relocations(table):
            if number < len(symbols):
                symbol = symbols[number]
                editors[table.info].links[offset] = Link(symbol.section, symbol.value, symbol.value, addend)
    return {editor.name: editor for editor in editors.values()}


def _contents(elf: Elf, section: Section) -> bytes:
    data = bytes(elf.contents(section))
    if not section.flags & SHF_COMPRESSED:
        return data
    import zstandard

    try:
        method, size = _COMPRESSION_HEADER.unpack_from(data)
        packed = data[_COMPRESSION_HEADER.size :]
        if size > _MAX_SIZE:
            raise DwarfError(section.name, f"it passes the limit of {_MAX_SIZE >> 20} MiB")
        if method == _ZLIB:
            return zlib.decompressobj().decompress(packed, size + 1)
        if method == _ZSTD:
            return zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True).read(size)
    except (struct.error, zlib.error, zstandard.ZstdError):
        raise DwarfError(section.name, "its compressed contents are damaged") from None
    raise DwarfError(section.name, f"compression method {method} is unknown")
