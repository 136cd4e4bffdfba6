"""Writes bytes as data directives: runs of zeros, strings, and rows of numbers."""

import re
from array import array
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gpuasm.source.statement import quote_bytes

INDENT = "    "
_ROW_WORDS = 8
#: The text of so many bytes is made at a time. They fill whole rows.
PIECE_SIZE = 1 << 20
_WORD_COLUMNS = len("0x00000000, ")
_ZEROS = re.compile(rb"\0{32,}")
_ZEROS_OR_TEXT = re.compile(rb"\0{32,}|(?<![\t -~])[\t -~]{6,}\0")


class Field(NamedTuple):
    """A directive, without indent or line end, that stands for `size` bytes of a section."""

    size: int
    text: str


def print_data(
    data: bytes, marks: Mapping[int, str], fields: Mapping[int, Field], *, strings: bool = False
) -> str:
    """`marks` are whole lines to put at offsets. A field with a mark inside it is written as its bytes."""
    if not marks and not fields:
        return "".join(_plain(data, 0, strings))
    return "".join(data_pieces(data, marks, fields, strings=strings))


def data_pieces(
    data: bytes, marks: Mapping[int, str], fields: Mapping[int, Field], *, strings: bool = False
) -> Iterator[str]:
    """As `print_data`, for data whose text is too large to hold at once."""
    at = 0
    stops = sorted({*marks, *fields, len(data)})
    for stop, following in zip(stops, [*stops[1:], len(data)], strict=True):
        yield from _plain(data[at:stop], at, strings)
        yield marks.get(stop, "")
        at = stop
        field = fields.get(stop)
        if field and stop + field.size <= following:
            yield f"{INDENT}{field.text}\n"
            at += field.size


def print_zeros(size: int, marks: Mapping[int, str]) -> str:
    """The body of a section that takes no room in the file."""
    lines = []
    at = 0
    for stop in sorted({*marks, size}):
        lines += [f"{INDENT}.zero {stop - at}\n" if stop > at else "", marks.get(stop, "")]
        at = stop
    return "".join(lines)


def _plain(data: bytes, offset: int, strings: bool) -> Iterator[str]:
    if data == bytes(len(data)):
        yield f"{INDENT}.zero {len(data)}\n" if data else ""
        return
    at = 0
    for run in (_ZEROS_OR_TEXT if strings else _ZEROS).finditer(data):
        start, end = run.span()
        is_text = data[start] != 0
        if not is_text:  # whole words only, so that the numbers around it stay aligned
            start += -(offset + start) % 4
            end -= (offset + end) % 4
        yield from _numbers(data[at:start])
        yield f"{INDENT}.asciz {quote_bytes(run[0][:-1])}\n" if is_text else f"{INDENT}.zero {end - start}\n"
        at = end
    yield from _numbers(data[at:])


def _numbers(data: bytes) -> Iterator[str]:
    whole = len(data) & ~3
    for start in range(0, whole, PIECE_SIZE):
        words = array("I", data[start : min(start + PIECE_SIZE, whole)])
        words.byteswap()
        text = "0x" + words.tobytes().hex(" ", 4).replace(" ", ", 0x")
        row = _ROW_WORDS * _WORD_COLUMNS
        yield "".join([f"{INDENT}.long {text[at : at + row - 2]}\n" for at in range(0, len(text), row)])
    if whole < len(data):
        yield f"{INDENT}.byte {', '.join(f'{byte:#04x}' for byte in data[whole:])}\n"
