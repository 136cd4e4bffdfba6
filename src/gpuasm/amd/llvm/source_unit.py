"""What `-g` adds: debug information about the assembly source itself, as llvm-mc lays it out."""

import os
import struct

from gpuasm.amd.llvm.sections import Sections
from gpuasm.source.assembler import Assembler
from gpuasm.source.sections import Section
from gpuasm.source.statement import NOWHERE

_DWARF_VERSION, _RANGES_VERSION, _ADDRESS_SIZE, _OFFSET_SIZE = 4, 2, 8, 4
_ASSEMBLY_LANGUAGE = 0x8001
_UNIT, _LABEL = b"\1", b"\2"

# An abbreviation is a code, a tag, whether it has children, and pairs of an attribute and a form.
_UNIT_START = _UNIT + bytes.fromhex("11 01  1017")  # a compile unit, with its line table
_ONE_RANGE = bytes.fromhex("1101 1201")  # low_pc, high_pc
_RANGE_LIST = bytes.fromhex("5517")
_UNIT_END = bytes.fromhex("0308 1b08 2508 1305 0000")  # name, directory, producer, language
_LABEL_ABBREVIATION = _LABEL + bytes.fromhex("0a 00  0308 3a06 3b06 1101 0000")  # name, file, line, low_pc


class SourceUnit:
    """`code` is the sections that have instructions. `files` numbers the paths of the line table."""

    def __init__(
        self, assembler: Assembler, sections: Sections, code: list[Section], files: dict[str, int]
    ) -> None:
        self._assembler, self._sections, self._code, self._files = assembler, sections, code, files

    def write(self) -> None:
        """Call it before the line table is written, so that the sections get llvm-mc's order."""
        for name in (".debug_info", ".debug_abbrev", ".debug_aranges"):
            self._sections.find(name)
        has_list = len(self._code) > 1
        if has_list:
            with self._sections.inside(".debug_ranges"):
                self._write_range_list()
        with self._sections.inside(".debug_abbrev"):
            extent = _RANGE_LIST if has_list else _ONE_RANGE
            self._emit(_UNIT_START + extent + _UNIT_END + _LABEL_ABBREVIATION + b"\0")
        with self._sections.inside(".debug_aranges") as section:
            self._write_address_ranges()
            _set_length(section)
        with self._sections.inside(".debug_info") as section:
            self._write_unit(has_list)
            self._write_labels()
            _set_length(section)

    def _emit(self, data: bytes) -> None:
        self._assembler.emit(data, NOWHERE)

    def _refer_to_start(self, name: str) -> None:
        self._sections.refer(self._sections.find(name), 0, _OFFSET_SIZE)

    def _write_range_list(self) -> None:
        for section in self._code:
            self._emit(struct.pack("<q", -1))  # a base address follows
            self._sections.refer(section, 0, _ADDRESS_SIZE)
            self._emit(struct.pack("<2Q", 0, section.size))
        self._emit(bytes(2 * _ADDRESS_SIZE))

    def _write_address_ranges(self) -> None:
        self._emit(struct.pack("<IH", 0, _RANGES_VERSION))
        self._refer_to_start(".debug_info")
        self._emit(struct.pack("<B5x", _ADDRESS_SIZE))
        for section in self._code:
            self._sections.refer(section, 0, _ADDRESS_SIZE)
            self._emit(struct.pack("<Q", section.size))
        self._emit(bytes(2 * _ADDRESS_SIZE))

    def _write_unit(self, has_list: bool) -> None:
        self._emit(struct.pack("<IH", 0, _DWARF_VERSION))
        self._refer_to_start(".debug_abbrev")
        self._emit(bytes([_ADDRESS_SIZE]) + _UNIT)
        self._refer_to_start(".debug_line")
        if has_list:
            self._refer_to_start(".debug_ranges")
        else:
            self._sections.refer(self._code[0], 0, _ADDRESS_SIZE)
            self._sections.refer(self._code[0], self._code[0].size, _ADDRESS_SIZE)
        for text in (next(iter(self._files)), os.getcwd(), "gpuasm"):
            self._emit(os.fsencode(text) + b"\0")
        self._emit(struct.pack("<H", _ASSEMBLY_LANGUAGE))

    def _write_labels(self) -> None:
        starts = set(self._sections.starts)
        for symbol in self._assembler.symbols():
            if symbol.section not in self._code or symbol.base or symbol.name in starts:
                continue
            assert symbol.section
            path, line = self._assembler.written_at(symbol.place)
            name = os.fsencode(symbol.name.removeprefix("_"))
            self._emit(_LABEL + name + struct.pack("<xII", self._files.get(path, 0), line))
            self._sections.refer(symbol.section, symbol.value, _ADDRESS_SIZE)
        self._emit(b"\0")


def _set_length(section: Section) -> None:
    section.patch(0, struct.pack("<I", section.size - _OFFSET_SIZE))
