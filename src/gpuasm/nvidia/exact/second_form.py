"""Tells when an edit has made the second form of a cubin's code stale, and leaves that form out.

nvlink makes the machine code again from it, and the driver may, which would undo an edit of the code. It also
refers to sections, symbols and names by number, and holds its own copy of the variables' places.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING
from zlib import crc32

from gpuasm.elf.records import (
    ET_REL,
    SHF_ALLOC,
    SHT_NOBITS,
    STT_FUNC,
    STT_NOTYPE,
    Header,
    Section,
    Symbol,
    encode_name,
)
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
    return now != table.options["original"] or _has_other_declarations(builder, file)


def _has_other_declarations(builder: "Builder", file: bytes) -> bool:
    """The second form has its own copy of the attributes, and of the data that it does not share."""
    original = builder.original_elf()
    if not original or original.data == file:
        return False
    shared = {part.options["same_as"].key for part in builder.parts.values() if "same_as" in part.options}
    for part in builder.parts.values():
        is_copied = part.header.type == cubin.SHT_INFO or part.header.flags & SHF_ALLOC
        old = original.find(part.header.name)
        if old and is_copied and not cubin.is_second_form(part.header):
            is_other = (
                part.key not in shared and old.type != SHT_NOBITS and original.contents(old) != part.contents
            )
            if is_other or old.size != part.size:
                return True
    return False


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
