"""The `.cfi_` directives, from which the assembler itself writes `.eh_frame` and `.debug_frame`."""

import struct
from typing import NamedTuple

from gpuasm.amd.llvm.sections import INSTRUCTION_ALIGNMENT, Attributes, Sections
from gpuasm.elf import records as elf
from gpuasm.elf.dwarf.editor import leb128
from gpuasm.source.assembler import Assembler
from gpuasm.source.sections import Section
from gpuasm.source.statement import NOWHERE, Place, SourceError, Statement

#: The first entry of each section: code and data factors of 4, the return address in column 16, no rules.
#: That of `.debug_frame` is version 4; that of `.eh_frame` says that addresses are distances of 32 bits.
_DEBUG_COMMON_ENTRY = struct.pack("<Ii8B", 12, -1, 4, 0, 8, 0, 4, 4, 16, 0)
_EH_COMMON_ENTRY = struct.pack("<IiB3s5B3x", 16, 0, 1, b"zR", 4, 4, 16, 1, 0x1B)
_ADDRESS_SIZE, _DISTANCE_SIZE, _DATA_FACTOR = 8, 4, 4
_MAX_NUMBER = (1 << 32) - 1


class _Rule(NamedTuple):
    """An opcode, and how many unsigned numbers follow it. `frame_offset` is which of them moves the frame."""

    opcode: int
    numbers: int
    frame_offset: int | None = None


_RULES = {
    ".cfi_undefined": _Rule(0x07, 1),
    ".cfi_same_value": _Rule(0x08, 1),
    ".cfi_register": _Rule(0x09, 2),
    ".cfi_remember_state": _Rule(0x0A, 0),
    ".cfi_restore_state": _Rule(0x0B, 0),
    ".cfi_def_cfa": _Rule(0x0C, 2, frame_offset=1),
    ".cfi_def_cfa_register": _Rule(0x0D, 1),
    ".cfi_def_cfa_offset": _Rule(0x0E, 1, frame_offset=0),
    ".cfi_llvm_def_aspace_cfa": _Rule(0x30, 3, frame_offset=1),
}
#: These hold a number below `_IN_OPCODE` in their low bits.
_ADVANCE, _OFFSET, _RESTORE, _IN_OPCODE = 0x40, 0x80, 0xC0, 0x40
_ADVANCE_BY_SIZE = {1: 0x02, 2: 0x03, 4: 0x04}
_OFFSET_EXTENDED, _RESTORE_EXTENDED, _OFFSET_SIGNED, _VALUE_OFFSET, _VALUE_OFFSET_SIGNED = 5, 6, 17, 20, 21


class _Frame:
    """A function's rules so far, which describe it up to the offset `end`."""

    def __init__(self, section: Section, place: Place) -> None:
        self.section, self.place = section, place
        self.start = self.end = section.size
        self.rules = bytearray()
        #: Of the frame's address, from its register.
        self.offset = 0

    def add(self, rule: bytes) -> None:
        words = (self.section.size - self.end) // INSTRUCTION_ALIGNMENT
        if words >= _IN_OPCODE:
            size = next(size for size in _ADVANCE_BY_SIZE if not words >> 8 * size)
            self.rules += bytes([_ADVANCE_BY_SIZE[size]]) + words.to_bytes(size, "little")
        elif words:
            self.rules.append(_ADVANCE | words)
        self.rules += rule
        self.end = self.section.size


class Frames:
    def __init__(self, assembler: Assembler, sections: Sections) -> None:
        self._assembler, self._sections = assembler, sections
        self._frames: list[_Frame] = []
        self._open: _Frame | None = None
        self._wanted = {".eh_frame"}
        assembler.directives |= dict.fromkeys(_RULES, self._rule)
        assembler.directives |= dict.fromkeys(
            (".cfi_offset", ".cfi_rel_offset", ".cfi_val_offset"), self._saved
        )
        assembler.directives |= {
            ".cfi_sections": self._choose_sections,
            ".cfi_startproc": self._start,
            ".cfi_endproc": self._end,
            ".cfi_adjust_cfa_offset": self._adjust,
            ".cfi_restore": self._restore,
            ".cfi_escape": self._escape,
        }

    def finish(self) -> None:
        """Writes the sections. Raises `SourceError`."""
        if self._open:
            raise SourceError(self._open.place, ".cfi_startproc has no .cfi_endproc")
        if self._frames and ".eh_frame" in self._wanted:
            with self._sections.inside(".eh_frame", Attributes(elf.SHT_PROGBITS, elf.SHF_ALLOC)) as section:
                self._write_eh_frame(section)
        if self._frames and ".debug_frame" in self._wanted:
            with self._sections.inside(".debug_frame") as section:
                self._write_debug_frame(section)

    def _write_debug_frame(self, section: Section) -> None:
        self._assembler.align(_ADDRESS_SIZE, NOWHERE)
        common = section.size
        self._assembler.emit(_DEBUG_COMMON_ENTRY, NOWHERE)
        for frame in self._frames:
            start = section.size
            self._assembler.emit_zeros(4, frame.place)
            self._sections.refer(section, common, 4)
            self._sections.refer(frame.section, frame.start, _ADDRESS_SIZE)
            self._assembler.emit(struct.pack("<Q", frame.end - frame.start) + frame.rules, frame.place)
            self._close_entry(section, start, _ADDRESS_SIZE)

    def _write_eh_frame(self, section: Section) -> None:
        common = section.size
        self._assembler.emit(_EH_COMMON_ENTRY, NOWHERE)
        for frame in self._frames:
            start = section.size
            self._assembler.emit(struct.pack("<4xI", start + 4 - common), frame.place)
            self._sections.refer(frame.section, frame.start, _DISTANCE_SIZE, relative=True)
            self._assembler.emit(struct.pack("<Ix", frame.end - frame.start) + frame.rules, frame.place)
            self._close_entry(section, start, _ADDRESS_SIZE if frame is self._frames[-1] else _DISTANCE_SIZE)

    def _close_entry(self, section: Section, start: int, alignment: int) -> None:
        """Pads the entry at `start`, and fills in the length that it begins with."""
        self._assembler.align(alignment, NOWHERE)
        section.patch(start, struct.pack("<I", section.size - start - 4))

    def _choose_sections(self, statement: Statement) -> None:
        self._wanted = set()
        while not statement.at_end():
            name = statement.symbol()
            if name not in (".eh_frame", ".debug_frame"):
                raise statement.error("frames go to .eh_frame or .debug_frame")
            self._wanted.add(name)
            statement.accept(",")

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
        frame, rule = self._frame(statement), _RULES[statement.name]
        numbers = []
        for position in range(rule.numbers):
            if position:
                statement.expect(",")
            numbers.append(statement.integer(0, _MAX_NUMBER))
        if rule.frame_offset is not None:
            frame.offset = numbers[rule.frame_offset]
        frame.add(bytes([rule.opcode]) + b"".join(map(leb128, numbers)))

    def _adjust(self, statement: Statement) -> None:
        frame = self._frame(statement)
        frame.offset += statement.integer(-frame.offset, _MAX_NUMBER)
        frame.add(bytes([_RULES[".cfi_def_cfa_offset"].opcode]) + leb128(frame.offset))

    def _saved(self, statement: Statement) -> None:
        """A register that is kept at an offset from the frame, or whose value is that address."""
        frame, register = self._frame(statement), statement.integer(0, _MAX_NUMBER)
        statement.expect(",")
        offset = statement.integer(-_MAX_NUMBER, _MAX_NUMBER)
        if statement.name == ".cfi_rel_offset":
            offset -= frame.offset
        steps, rest = divmod(offset, _DATA_FACTOR)
        if rest:
            raise statement.error(f"an offset in a frame is a multiple of {_DATA_FACTOR}")
        if statement.name == ".cfi_val_offset":
            start = bytes([_VALUE_OFFSET_SIGNED if steps < 0 else _VALUE_OFFSET]) + leb128(register)
        elif steps < 0:
            start = bytes([_OFFSET_SIGNED]) + leb128(register)
        else:
            start = _with_register(_OFFSET, _OFFSET_EXTENDED, register)
        frame.add(start + leb128(steps, signed=steps < 0))

    def _restore(self, statement: Statement) -> None:
        frame = self._frame(statement)
        frame.add(_with_register(_RESTORE, _RESTORE_EXTENDED, statement.integer(0, _MAX_NUMBER)))

    def _escape(self, statement: Statement) -> None:
        frame = self._frame(statement)
        rule = [statement.integer(0, 255)]
        while statement.accept(","):
            rule.append(statement.integer(0, 255))
        frame.add(bytes(rule))


def _with_register(short: int, extended: int, register: int) -> bytes:
    return bytes([short | register]) if register < _IN_OPCODE else bytes([extended]) + leb128(register)
