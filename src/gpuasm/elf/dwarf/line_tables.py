"""Reads line tables: `.debug_line`, and NVIDIA's `.nv_debug_line_sass`.

A table is a program for a small machine, which writes a row wherever the code passes to another source line.
"""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from gpuasm.elf.dwarf.editor import Address, Editor


class Opcode(IntEnum):
    EXTENDED, COPY, ADVANCE_PC, ADVANCE_LINE, SET_FILE, SET_COLUMN, NEGATE_STMT = range(7)
    CONST_ADD_PC, FIXED_ADVANCE_PC = 8, 9


class Extended(IntEnum):
    END_SEQUENCE, SET_ADDRESS = 1, 2
    #: NVIDIA's own. Its operands are the `call` and the `function` of a `Row`.
    INLINED_CALL = 0x90


class Row(NamedTuple):
    address: int = 0
    file: int = 1
    line: int = 1
    column: int = 0
    is_stmt: bool = True
    #: For inlined code of ptxas: the row of the call, counted from 1 in the sequence; and the callee's name.
    call: int = 0
    function: int = 0
    #: The opcodes before it that set anything else, such as a discriminator.
    extras: bytes = b""


class Run(NamedTuple):
    """The rows that count from one address. Their opcodes lie at `span` in the section."""

    start: Address
    span: range
    rows: list[Row]
    #: The state of the machine before and after the opcodes. The address of `final` ends the last row.
    initial: Row
    final: Row


class Table(NamedTuple):
    offset: int
    version: int
    offset_size: int
    #: The bytes that one step of the address stands for.
    step: int
    #: Where the lists of directories and files start.
    names_offset: int
    runs: list[Run]


def read_tables(editor: Editor) -> Iterator[Table]:
    offset = 0
    while offset < len(editor.data):
        editor.at = offset
        end, offset_size = editor.unit()
        version = editor.number(2)
        if not 2 <= version <= 5:
            raise editor.error(f"version {version} is unknown")
        if version == 5:
            editor.skip(2)  # the sizes of addresses and segments
        header_size = editor.number(offset_size)
        program_offset = editor.at + header_size
        machine = _Machine(editor, version)
        names_offset = editor.at
        editor.at = program_offset
        yield Table(offset, version, offset_size, machine.step, names_offset, machine.run(end))
        offset = end


class _Machine:
    """Reads its settings from a table's header when it is made."""

    def __init__(self, editor: Editor, version: int) -> None:
        self._editor = editor
        self.step = editor.number(1)
        if version >= 4:
            editor.skip(1)  # operations per instruction
        self._starts_as_stmt = bool(editor.number(1))
        self._line_base = editor.signed(1)
        self._line_range = editor.number(1)
        self._first_special = editor.number(1)
        if not (self.step and self._line_range and self._first_special):
            raise editor.error("a header is damaged")
        self._operand_counts = [0, *(editor.number(1) for _ in range(self._first_special - 1))]
        self._runs: list[Run] = []
        self._open: Run | None = None
        self._reset()

    def run(self, end: int) -> list[Run]:
        editor = self._editor
        while editor.at < end:
            start = editor.at
            opcode = editor.number(1)
            if opcode >= self._first_special:
                steps, lines = divmod(opcode - self._first_special, self._line_range)
                self._address += steps * self.step
                self._line += self._line_base + lines
                self._add_row()
            elif opcode == Opcode.EXTENDED:
                self._extended(start)
            else:
                self._standard(opcode, start)
        self._close_run(editor.at)
        return self._runs

    def _reset(self) -> None:
        self._address, self._file, self._line, self._column = 0, 1, 1, 0
        self._is_stmt = self._starts_as_stmt
        self._call = self._function = 0
        self._extras = bytearray()

    def _state(self) -> Row:
        return Row(
            self._address, self._file, self._line, self._column, self._is_stmt, self._call, self._function,
            bytes(self._extras),
        )  # fmt: skip

    def _add_row(self) -> None:
        if self._open:
            self._open.rows.append(self._state())
        self._extras.clear()

    def _close_run(self, end: int) -> None:
        if self._open:
            self._runs.append(
                self._open._replace(span=range(self._open.span.start, end), final=self._state())
            )
        self._open = None
        self._extras.clear()

    def _standard(self, opcode: int, start: int) -> None:
        editor = self._editor
        if opcode == Opcode.COPY:
            self._add_row()
        elif opcode == Opcode.ADVANCE_PC:
            self._address += editor.uleb() * self.step
        elif opcode == Opcode.ADVANCE_LINE:
            self._line += editor.sleb()
        elif opcode == Opcode.SET_FILE:
            self._file = editor.uleb()
        elif opcode == Opcode.SET_COLUMN:
            self._column = editor.uleb()
        elif opcode == Opcode.NEGATE_STMT:
            self._is_stmt = not self._is_stmt
        elif opcode == Opcode.CONST_ADD_PC:
            self._address += (255 - self._first_special) // self._line_range * self.step
        elif opcode == Opcode.FIXED_ADVANCE_PC:
            self._address += editor.number(2)
        else:
            for _ in range(self._operand_counts[opcode]):
                editor.uleb()
            self._extras += editor.data[start : editor.at]

    def _extended(self, start: int) -> None:
        editor = self._editor
        size = editor.uleb()
        end = editor.at + size
        kind = editor.number(1)
        if kind == Extended.END_SEQUENCE:
            self._close_run(start)
            self._reset()
        elif kind == Extended.SET_ADDRESS:
            self._close_run(start)
            address = editor.address(max(0, size - 1))
            self._address = address.value
            self._open = Run(address, range(end, end), [], self._state(), Row())
        elif kind == Extended.INLINED_CALL:
            self._call, self._function = editor.uleb(), editor.uleb()
        else:
            self._extras += editor.data[start:end]
        editor.at = end
