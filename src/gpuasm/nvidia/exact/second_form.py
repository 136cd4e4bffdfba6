"""Tells when an edit has made the second form of a cubin's code stale, and leaves that form out.

nvlink makes the machine code again from it, and the driver may, which would undo an edit of the code. It also
refers to sections, symbols and names by number, and holds its own copy of the variables' places.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING
from zlib import crc32

from gpuasm.elf.records import ET_REL, STT_FUNC, STT_NOTYPE, Header, Section, Symbol, encode_name
from gpuasm.nvidia.binary import attributes, cubin
from gpuasm.nvidia.exact.info import Info

if TYPE_CHECKING:
    from gpuasm.exact.builder import Builder

SHT_SYMBOLS = 0x70000085
_IN_CODE = STT_FUNC, STT_NOTYPE
Bytes = bytes | memoryview


def fingerprint(
    header: Header, file: Bytes, sections: Sequence[Section], symbols: Sequence[Symbol], strings: Bytes
) -> int:
    """`sections` start after the null one, and `strings` are the names of the second form's symbols."""
    if header.type == ET_REL:
        return crc32(file)
    names = [each.name for each in sections]
    names += [each.name if each.type in _IN_CODE else f"{each.name} {each.value}" for each in symbols]
    return crc32(encode_name("\0".join(names)), crc32(strings))


def is_stale(builder: "Builder", file: bytes) -> bool:
    """Whether a module that has been built into `file` has a second form, and has changed around its code."""
    table = next(iter(builder.of_type(SHT_SYMBOLS)), None)
    if table is None or "original" not in table.options:
        return False
    parts = builder.parts.values()
    strings = next((part.contents for part in parts if part.index == table.header.link), b"")
    symbols = builder.symbol_table.symbol_records() if builder.symbol_table else []
    now = fingerprint(builder.header, file, [part.header for part in parts], symbols, strings)
    return bool(now != table.options["original"])


def leave_out(builder: "Builder") -> None:
    """Makes the module as nvlink does one that has only machine code. Its sections are yet to be numbered."""
    parts = [part for part in builder.parts.values() if cubin.is_second_form(part.header)]
    if not parts:
        return
    builder.note(
        builder.header_place,
        "the .nv.merc sections are left out, because their second form of the code cannot follow the edit; "
        f"the module now runs only on {cubin.processor(builder.header)}",
    )
    builder.leave_out({part.key for part in parts})
    builder.header = cubin.without_second_form(builder.header)
    for part in builder.of_type(cubin.SHT_COMPAT):
        info = Info(part)
        info.put(attributes.CAN_FASTPATH_FINALIZE)
        info.save()
