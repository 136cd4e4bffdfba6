"""`.file` and `.loc`, from which the assembler itself writes the line table of DWARF."""

import os
import posixpath
import struct
from typing import NamedTuple

from gpuasm.amd.llvm.sections import INSTRUCTION_ALIGNMENT, STRINGS, Sections
from gpuasm.amd.llvm.source_unit import SourceUnit
from gpuasm.elf.dwarf.editor import leb128
from gpuasm.source.assembler import Assembler
from gpuasm.source.sections import Section
from gpuasm.source.statement import NOWHERE, Place, SourceError, Statement

_COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE, _SET_COLUMN, _NEGATE_STMT = (bytes([n]) for n in range(1, 7))
_CONST_ADD_PC, _SET_ISA = b"\x08", b"\x0c"
_MARKS = {"basic_block": b"\x07", "prologue_end": b"\x0a", "epilogue_begin": b"\x0b"}
_END_SEQUENCE, _SET_ADDRESS, _SET_DISCRIMINATOR = b"\0\1\1", b"\0\x09\2", b"\4"
_LINE_BASE, _LINE_RANGE, _OPCODE_BASE = -5, 14, 13
_OPERAND_COUNTS = bytes([0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1])
#: How many instruction words `_CONST_ADD_PC` adds.
_CONSTANT_STEP = (255 - _OPCODE_BASE) // _LINE_RANGE
#: Pairs of a content type and a form, for the tables of directories and files in DWARF 5.
_PATH, _DIRECTORY, _MD5, _SOURCE = b"\x01\x1f", b"\x02\x0f", b"\x05\x1e", b"\x81\x40\x1f"
_MAX_FILES = 1 << 20


class _File(NamedTuple):
    directory: bytes
    name: bytes
    md5: bytes | None = None
    source: bytes | None = None


class _Row(NamedTuple):
    offset: int
    file: int
    line: int
    column: int = 0
    is_stmt: int = 1
    isa: int = 0
    discriminator: int = 0
    marks: bytes = b""


class Lines:
    """With `own_name`, a source that has no table of its own gets one of its instructions' lines."""

    def __init__(self, assembler: Assembler, sections: Sections, own_name: str | None = None) -> None:
        self._own_name = own_name
        self._assembler, self._sections = assembler, sections
        self._files: dict[int, _File] = {}
        self._rows: dict[Section, list[_Row]] = {}
        self._is_stmt = 1
        self._strings: dict[bytes, int] = {}
        assembler.directives |= {".file": self._file, ".loc": self._loc}

    def finish(self) -> None:
        """Writes `.debug_line`. Raises `SourceError`."""
        if self._own_name is not None and not self._files:
            self._describe_source(self._own_name)
        if self._files:
            self._write_lines()

    def _describe_source(self, name: str) -> None:
        numbers = {name: 1}
        for section in self._assembler.sections:
            instructions = section.instructions()
            for offset, place in zip(instructions.offsets, instructions.places, strict=True):
                path, line = self._assembler.written_at(Place(place))
                file = numbers.setdefault(path, len(numbers) + 1)
                self._rows.setdefault(section, []).append(_Row(offset, file, line))
        if self._rows:
            self._files = {number: _File(b"", os.fsencode(path)) for path, number in numbers.items()}
            SourceUnit(self._assembler, self._sections, list(self._rows), numbers).write()

    def _file(self, statement: Statement) -> None:
        if statement.peek() == '"':
            statement.string()  # without a number, it means nothing on this target
            return
        number = statement.integer(0, _MAX_FILES)
        if number and number in self._files:
            raise statement.error(f"there is already a file {number}")
        directory, name = b"", statement.string()
        if statement.peek() == '"':
            directory, name = name, statement.string()
        md5 = None
        if statement.accept("md5"):
            try:
                md5 = int(statement.word(), 16).to_bytes(16, "big")
            except (ValueError, OverflowError):
                raise statement.error("expected a 128-bit checksum in hexadecimal") from None
        source = statement.string() if statement.accept("source") else None
        self._files[number] = _File(directory, name, md5, source)

    def _loc(self, statement: Statement) -> None:
        def number() -> int:
            return statement.integer(0, (1 << 32) - 1)

        file = number()
        if file not in self._files:
            raise statement.error(f"no .file has the number {file}")
        line = number() if statement.peek().isdigit() else 0
        column = number() if statement.peek().isdigit() else 0
        values = {"is_stmt": self._is_stmt, "isa": 0, "discriminator": 0}
        marks = set()
        while not statement.at_end():
            word = statement.symbol()
            if word in _MARKS:
                marks.add(_MARKS[word])
            elif word in values:
                values[word] = statement.integer(0, 1) if word == "is_stmt" else number()
            else:
                raise statement.error(f"expected one of {', '.join([*_MARKS, *values])}")
        self._is_stmt = values["is_stmt"]
        section = self._sections.current
        row = _Row(section.size, file, line, column, **values, marks=b"".join(sorted(marks)))
        self._rows.setdefault(section, []).append(row)

    def _emit(self, data: bytes) -> None:
        self._assembler.emit(data, NOWHERE)

    def _write_lines(self) -> None:
        """Only DWARF 5 has a file 0."""
        is_version_5 = 0 in self._files
        with self._sections.inside(".debug_line") as section:
            start = section.size
            self._emit(bytes(4))  # the length, which is patched below
            if is_version_5:
                self._emit(struct.pack("<HBB", 5, 8, 0))  # with the sizes of an address and of a selector
            else:
                self._emit(struct.pack("<H", 4))
            header = section.size
            self._emit(
                struct.pack("<I3Bb2B", 0, INSTRUCTION_ALIGNMENT, 1, 1, _LINE_BASE, _LINE_RANGE, _OPCODE_BASE)
            )
            self._emit(_OPERAND_COUNTS)
            write_files = self._write_files_5 if is_version_5 else self._write_files_4
            write_files(*self._file_table())
            section.patch(header, struct.pack("<I", section.size - header - 4))
            for code, rows in self._rows.items():
                self._write_sequence(code, rows)
            section.patch(start, struct.pack("<I", section.size - start - 4))

    def _file_table(self) -> tuple[list[bytes], list[tuple[int, _File]]]:
        """The directories, from the one of the compilation; and each file with its directory's number."""
        root = self._files.get(0, _File(b"", b""))
        directories: dict[bytes, int] = {}
        files = {0: (0, root)}
        for number, file in self._files.items():
            if not number:
                continue
            directory, name = file.directory, file.name
            if directory in (b"", root.directory):
                directory, name = posixpath.split(name)
            index = directories.setdefault(directory, len(directories) + 1) if directory else 0
            files[number] = index, file._replace(name=name)
        for number in range(len(files)):
            if number not in files:
                raise SourceError(NOWHERE, f"no .file has the number {number}, but a later number is used")
        return [root.directory, *directories], [files[number] for number in range(len(files))]

    def _write_files_4(self, directories: list[bytes], files: list[tuple[int, _File]]) -> None:
        self._emit(b"".join(directory + b"\0" for directory in directories[1:]) + b"\0")
        self._emit(b"".join(file.name + b"\0" + leb128(index) + b"\0\0" for index, file in files[1:]) + b"\0")

    def _write_files_5(self, directories: list[bytes], files: list[tuple[int, _File]]) -> None:
        self._emit(b"\1" + _PATH + leb128(len(directories)))
        for directory in directories:
            self._write_string(directory)
        has_md5 = all(file.md5 for _, file in files)
        has_source = any(file.source is not None for _, file in files)
        columns = [_PATH, _DIRECTORY]
        if has_md5:
            columns.append(_MD5)
        if has_source:
            columns.append(_SOURCE)
        self._emit(bytes([len(columns)]) + b"".join(columns) + leb128(len(files)))
        for index, file in files:
            self._write_string(file.name)
            self._emit(leb128(index) + (file.md5 if has_md5 and file.md5 else b""))
            if has_source:
                self._write_string(file.source or b"")

    def _write_string(self, text: bytes) -> None:
        with self._sections.inside(".debug_line_str", STRINGS) as strings:
            if text not in self._strings:
                self._strings[text] = strings.size
                self._emit(text + b"\0")
        self._sections.refer(strings, self._strings[text], 4)

    def _write_sequence(self, code: Section, rows: list[_Row]) -> None:
        if rows[-1].offset == code.size:  # it describes nothing
            rows = rows[:-1]
        if not rows:
            return
        last = _Row(rows[0].offset, file=1, line=1)
        for row in rows:
            self._emit(_changes(last, row))
            if row is rows[0]:
                self._emit(_SET_ADDRESS)
                self._sections.refer(code, row.offset, 8)
            self._emit(_advance(row.line - last.line, (row.offset - last.offset) // INSTRUCTION_ALIGNMENT))
            last = row
        words = (code.size - last.offset) // INSTRUCTION_ALIGNMENT
        if words == _CONSTANT_STEP:
            self._emit(_CONST_ADD_PC)
        elif words:
            self._emit(_ADVANCE_PC + leb128(words))
        self._emit(_END_SEQUENCE)


def _changes(last: _Row, row: _Row) -> bytes:
    """The opcodes that set everything but the line and the address."""
    opcodes = b""
    if row.file != last.file:
        opcodes += _SET_FILE + leb128(row.file)
    if row.column != last.column:
        opcodes += _SET_COLUMN + leb128(row.column)
    if row.discriminator:
        extended = _SET_DISCRIMINATOR + leb128(row.discriminator)
        opcodes += b"\0" + leb128(len(extended)) + extended
    if row.isa != last.isa:
        opcodes += _SET_ISA + leb128(row.isa)
    if row.is_stmt != last.is_stmt:
        opcodes += _NEGATE_STMT
    return opcodes + row.marks


def _advance(lines: int, words: int) -> bytes:
    """The shortest opcodes that move on and add a row."""
    is_far = not 0 <= lines - _LINE_BASE < _LINE_RANGE
    start = _ADVANCE_LINE + leb128(lines, signed=True) if is_far else b""
    if not words and (is_far or not lines):
        return start + _COPY
    special = (0 if is_far else lines) - _LINE_BASE + _OPCODE_BASE
    for before, left in ((b"", words), (_CONST_ADD_PC, words - _CONSTANT_STEP)):
        if left >= 0 and special + left * _LINE_RANGE <= 255:
            return start + before + bytes([special + left * _LINE_RANGE])
    return start + _ADVANCE_PC + leb128(words) + (_COPY if is_far else bytes([special]))
