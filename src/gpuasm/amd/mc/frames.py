"""The `.cfi_` directives, from which the assembler itself writes `.debug_frame`."""

import struct

from gpuasm.amd.mc.sections import INSTRUCTION_ALIGNMENT, Sections
from gpuasm.amd.object import leb128
from gpuasm.source.assembler import Assembler
from gpuasm.source.sections import Section
from gpuasm.source.statement import NOWHERE, Place, SourceError, Statement

#: Version 4, 8-byte addresses, code and data factors of 4, the return address in column 16, and no rules.
_COMMON_ENTRY = struct.pack("<Ii8B", 12, -1, 4, 0, 8, 0, 4, 4, 16, 0)
_ADDRESS_SIZE = 8
#: The opcode of each rule, and how many unsigned numbers follow it.
_RULES = {
    ".cfi_undefined": (0x07, 1),
    ".cfi_same_value": (0x08, 1),
    ".cfi_register": (0x09, 2),
    ".cfi_remember_state": (0x0A, 0),
    ".cfi_restore_state": (0x0B, 0),
    ".cfi_def_cfa": (0x0C, 2),
    ".cfi_def_cfa_register": (0x0D, 1),
    ".cfi_def_cfa_offset": (0x0E, 1),
    ".cfi_llvm_def_aspace_cfa": (0x30, 3),
}
_ADVANCE_IN_OPCODE = 0x40
_ADVANCE_BY_SIZE = {1: 0x02, 2: 0x03, 4: 0x04}


class _Frame:
    """A function's rules so far, which describe it up to the offset `end`."""

    def __init__(self, section: Section, place: Place) -> None:
        self.section, self.place = section, place
        self.start = self.end = section.size
        self.rules = bytearray()

    def add(self, rule: bytes) -> None:
        words = (self.section.size - self.end) // INSTRUCTION_ALIGNMENT
        if words >= _ADVANCE_IN_OPCODE:
            size = next(size for size in _ADVANCE_BY_SIZE if not words >> 8 * size)
            self.rules += bytes([_ADVANCE_BY_SIZE[size]]) + words.to_bytes(size, "little")
        elif words:
            self.rules.append(_ADVANCE_IN_OPCODE | words)
        self.rules += rule
        self.end = self.section.size


class Frames:
    def __init__(self, assembler: Assembler, sections: Sections) -> None:
        self._assembler, self._sections = assembler, sections
        self._frames: list[_Frame] = []
        self._open: _Frame | None = None
        self._is_debug_frame = False
        assembler.directives |= dict.fromkeys(_RULES, self._rule) | {
            ".cfi_sections": self._choose_section,
            ".cfi_startproc": self._start,
            ".cfi_endproc": self._end,
            ".cfi_escape": self._escape,
        }

    def finish(self) -> None:
        """Writes the section. Raises `SourceError`."""
        if self._open:
            raise SourceError(self._open.place, ".cfi_startproc has no .cfi_endproc")
        if not self._frames:
            return
        if not self._is_debug_frame:
            raise SourceError(
                self._frames[0].place, "gpuasm writes no .eh_frame; add .cfi_sections .debug_frame"
            )
        with self._sections.inside(".debug_frame") as section:
            self._assembler.align(_ADDRESS_SIZE, NOWHERE)
            common = section.size
            self._assembler.emit(_COMMON_ENTRY, NOWHERE)
            for frame in self._frames:
                rules = frame.rules + bytes(-len(frame.rules) % _ADDRESS_SIZE)
                self._assembler.emit(struct.pack("<I", 4 + 2 * _ADDRESS_SIZE + len(rules)), frame.place)
                self._sections.refer(section, common, 4)
                self._sections.refer(frame.section, frame.start, _ADDRESS_SIZE)
                self._assembler.emit(struct.pack("<Q", frame.end - frame.start) + rules, frame.place)

    def _choose_section(self, statement: Statement) -> None:
        if statement.symbol() != ".debug_frame" or not statement.at_end():
            raise statement.error("gpuasm writes frames to .debug_frame only")
        self._is_debug_frame = True

    def _start(self, statement: Statement) -> None:
        if self._open:
            raise statement.error("the frame before this has no .cfi_endproc")
        if not self._sections.has_bytes(self._sections.current):
            raise statement.error("this section has no contents, so it cannot hold a function")
        self._open = _Frame(self._sections.current, statement.place)

    def _frame(self, statement: Statement) -> _Frame:
        if not self._open:
            raise statement.error(f"{statement.name} has no .cfi_startproc")
        return self._open

    def _end(self, statement: Statement) -> None:
        frame = self._frame(statement)
        frame.end, self._open = frame.section.size, None
        self._frames.append(frame)

    def _rule(self, statement: Statement) -> None:
        frame, (opcode, count) = self._frame(statement), _RULES[statement.name]
        rule = bytes([opcode])
        for position in range(count):
            if position:
                statement.expect(",")
            rule += leb128(statement.integer(0, (1 << 32) - 1))
        frame.add(rule)

    def _escape(self, statement: Statement) -> None:
        frame, rule = self._frame(statement), [statement.integer(0, 255)]
        while statement.accept(","):
            rule.append(statement.integer(0, 255))
        frame.add(bytes(rule))
