"""Line tables: `.debug_line`, and NVIDIA's `.nv_debug_line_sass`."""

from typing import NamedTuple

from gpuasm.elf.dwarf.editor import LINKED, Editor

_EXTENDED, _COPY, _ADVANCE_PC, _CONST_ADD_PC, _FIXED_ADVANCE_PC = 0, 1, 2, 8, 9
_END_SEQUENCE, _SET_ADDRESS = 1, 2


class _Program(NamedTuple):
    step: int
    line_range: int
    first_special: int
    operand_counts: bytes


def follow_lines(editor: Editor) -> None:
    while editor.at < len(editor.data):
        end, offset_size = editor.unit()
        version = editor.number(2)
        if not 2 <= version <= 5:
            raise editor.error(f"version {version} is unknown")
        editor.skip(2 if version == 5 else 0)  # the sizes of addresses and segments
        start = editor.number(offset_size) + editor.at
        step = editor.number(1)
        editor.skip(3 if version >= 4 else 2)  # operations per instruction, is_stmt, the line base
        line_range, first_special = editor.number(1), editor.number(1)
        if not (step and line_range and first_special):
            raise editor.error("a header is damaged")
        editor.skip(first_special - 1)
        program = _Program(
            step, line_range, first_special, editor.data[editor.at - first_special : editor.at]
        )
        editor.at = start
        _follow_program(editor, program, end)
        editor.at = end


def _follow_program(editor: Editor, program: _Program, end: int) -> None:
    """Only rows have addresses in the code. The advances that lead to a row are rewritten together."""
    step, line_range, first_special, operand_counts = program
    space, old_row, new_row, address = LINKED, 0, 0, 0
    advances: list[tuple[int, int]] = []
    while editor.at < end:
        start, code = editor.at, editor.number(1)
        is_last = False
        if code >= first_special:
            steps = (code - first_special) // line_range
            address += steps * step
            code -= steps * line_range
        elif code == _EXTENDED:
            size = editor.uleb()
            stop, kind = editor.at + size, editor.number(1)
            if kind == _SET_ADDRESS:
                space, address = editor.address(max(0, size - 1))
                old_row, new_row, advances = address, editor.move(space, address), []
            editor.at, is_last = stop, kind == _END_SEQUENCE
            if not is_last:
                continue
        elif code in (_ADVANCE_PC, _CONST_ADD_PC, _FIXED_ADVANCE_PC):
            if code == _CONST_ADD_PC:
                address += (255 - first_special) // line_range * step
            else:
                address += editor.uleb() * step if code == _ADVANCE_PC else editor.number(2)
            advances.append((start, editor.at))
            continue
        elif code != _COPY:
            for _ in range(operand_counts[code]):
                editor.uleb()
            continue
        moved = editor.move(space, address)
        if moved - new_row != address - old_row:
            steps, rest = divmod(moved - new_row, step)
            if rest:
                raise editor.error(f"a row is no longer at a multiple of {step} bytes")
            for advance in advances:
                editor.splice(*advance, b"")
            row = editor.data[start : editor.at] if is_last else bytes([code])
            editor.splice(start, editor.at, bytes([_ADVANCE_PC]) + editor.encode_uleb(steps) + row)
        old_row, new_row, advances = address, moved, []
        if is_last:
            space, old_row, new_row, address = LINKED, 0, 0, 0
