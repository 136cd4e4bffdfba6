"""Cuts an instruction's fields into the rows of a bit diagram."""

from collections.abc import Sequence
from typing import NamedTuple

from gpuasm.isa.fields import Field

ROW_BITS = 32


class Cell(NamedTuple):
    """Adjacent bits of one field, within one row. `field` is its position among the form's fields."""

    field: int
    start: int
    width: int


def rows(fields: Sequence[Field]) -> list[list[Cell]]:
    """A row for each 32-bit word, the first word first. Its cells start from the most significant bit."""
    cells = []
    for position, field in enumerate(fields):
        for start, width in field.slices:
            for row in range(start // ROW_BITS, (start + width - 1) // ROW_BITS + 1):
                low, high = max(start, row * ROW_BITS), min(start + width, (row + 1) * ROW_BITS)
                cells.append(Cell(position, low, high - low))
    cells.sort(key=lambda cell: -cell.start)
    count = cells[0].start // ROW_BITS + 1
    return [[cell for cell in cells if cell.start // ROW_BITS == row] for row in range(count)]


def digits(code: bytes) -> list[str]:
    """The bits of each row."""
    size = ROW_BITS // 8
    words = (int.from_bytes(code[at : at + size], "little") for at in range(0, len(code), size))
    return [f"{word:0{ROW_BITS}b}" for word in words]
