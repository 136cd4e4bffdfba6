"""Rewrites line tables, so that code keeps its source lines wherever an edit has put it."""

from bisect import bisect_left, bisect_right

from gpuasm.elf.dwarf.editor import Editor, Order, Stretch, leb128
from gpuasm.elf.dwarf.line_tables import Extended, Opcode, Row, Run, read_tables


def follow_lines(editor: Editor, order: Order | None) -> None:
    """Without `order`, it only shows each address to `editor.move`."""
    for table in read_tables(editor):
        for run in table.runs:
            space, start = run.start
            end = run.final.address
            addresses = [start, *(row.address for row in run.rows), end]
            moved = [Stretch(editor.move(space, address), address) for address in addresses]
            if order is None or not run.rows:
                continue
            new_start, new_end = moved[0].new, moved[-1].new
            stretches = [each for each in order(run.start, end) if new_start <= each.new <= new_end]
            if any(each.new - new_start != each.old - start for each in (*moved, *stretches)):
                program = _Writer(editor, table.step, run, new_start)
                for stretch in (moved[0], *stretches):
                    program.add_stretch(stretch)
                editor.splice(run.span.start, run.span.stop, program.finish(new_end))


class _Writer:
    """Writes the opcodes of one run afresh. A row is known by its number in the old run, counted from 1."""

    def __init__(self, editor: Editor, step: int, run: Run, start: int) -> None:
        self._editor, self._step, self._run = editor, step, run
        self._addresses = [row.address for row in run.rows]
        self._opcodes = bytearray()
        self._state = run.initial._replace(address=start)
        #: The old number of each row that has been written, and the latest new number for each old one.
        self._written: list[int] = []
        self._renumbered: dict[int, int] = {}
        self._visited: set[int] = set()

    def add_stretch(self, stretch: Stretch) -> None:
        """An address gets all of its rows once. Elsewhere, only the row that is in force there matters."""
        last = bisect_right(self._addresses, stretch.old)
        if stretch.old not in self._visited:
            self._visited.add(stretch.old)
            for number in range(bisect_left(self._addresses, stretch.old) + 1, last + 1):
                self._add_row(number, stretch.new)
        if last and self._written[-1:] != [last]:
            self._add_row(last, stretch.new)

    def finish(self, end: int) -> bytes:
        final = self._run.final
        if self._addresses[-1] == final.address:
            self.add_stretch(Stretch(end, final.address))
        self._go_to(final._replace(address=end, call=self._state.call, function=self._state.function))
        return bytes(self._opcodes + final.extras)

    def _add_row(self, number: int, address: int) -> None:
        """A row of inlined code refers back to that of its call, so any such that is missing comes first."""
        chain = [number]
        call = self._run.rows[number - 1].call
        while 0 < call < chain[-1] and call not in self._renumbered:
            chain.append(call)
            call = self._run.rows[call - 1].call
        for each in reversed(chain):
            row = self._run.rows[each - 1]
            self._go_to(row._replace(address=address, call=self._renumbered.get(row.call, 0)))
            if each not in self._renumbered:
                self._opcodes += row.extras
            self._opcodes.append(Opcode.COPY)
            self._written.append(each)
            self._renumbered[each] = len(self._written)

    def _go_to(self, row: Row) -> None:
        state = self._state
        steps, rest = divmod(row.address - state.address, self._step)
        if rest:
            raise self._editor.error(f"a row is no longer at a multiple of {self._step} bytes")
        if (row.call, row.function) != (state.call, state.function):
            body = bytes([Extended.INLINED_CALL]) + leb128(row.call) + leb128(row.function)
            self._emit(Opcode.EXTENDED, leb128(len(body)) + body)
        if row.file != state.file:
            self._emit(Opcode.SET_FILE, leb128(row.file))
        if row.column != state.column:
            self._emit(Opcode.SET_COLUMN, leb128(row.column))
        if row.is_stmt != state.is_stmt:
            self._emit(Opcode.NEGATE_STMT, b"")
        if row.line != state.line:
            self._emit(Opcode.ADVANCE_LINE, leb128(row.line - state.line, signed=True))
        if steps:
            self._emit(Opcode.ADVANCE_PC, self._editor.encode_uleb(steps))
        self._state = row

    def _emit(self, opcode: Opcode, operands: bytes) -> None:
        self._opcodes.append(opcode)
        self._opcodes += operands
