"""Tells when an edit has made the second form of a cubin's code unusable, and leaves that form out.

It refers to sections, symbols and names by number, and holds its own copy of the variables' places. And
nvlink makes the code of a relocatable cubin again from it, which undoes an edit or breaks the function.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING
from zlib import crc32

from gpuasm.elf.records import ET_REL, STT_FUNC, STT_NOTYPE, Header, Section, Symbol, encode_name
from gpuasm.exact.parts import Part
from gpuasm.nvidia.binary import attributes, cubin

if TYPE_CHECKING:
    from gpuasm.nvidia.exact.builder import CubinBuilder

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


def is_stale(builder: "CubinBuilder", file: bytes) -> bool:
    """Of a module that has been built into `file`."""
    parts = list(builder.parts.values())
    for table in builder.of_type(SHT_SYMBOLS)[:1]:
        if "original" in table.options:
            strings = next((part.contents for part in parts if part.index == table.header.link), b"")
            sections = [part.header for part in parts]
            now = fingerprint(builder.header, file, sections, builder.symbols, strings)
            return now != table.options["original"] or (
                builder.is_rescheduled and builder.header.type == ET_REL
            )
    return False


def warn(builder: "CubinBuilder") -> None:
    """For a module whose code has changed."""
    for part in builder.parts.values():
        if cubin.is_second_form(part.header):
            problem = "the .nv.merc sections hold a second form of the code, without the edit"
            builder.assembler.warning(
                next(iter(builder.edited), part).place,
                f"{problem}; {cubin.use_of_second_form(builder.header)}; "
                "to leave them out, set original=0 on .nv.merc.symtab",
            )
            return


def leave_out(builder: "CubinBuilder") -> None:
    """Makes the module as nvlink does one that has only machine code. Its sections are yet to be numbered."""
    cause = "nvlink would undo or break the edit" if builder.header.type == ET_REL else "they cannot follow"
    builder.assembler.warning(
        builder.of_type(SHT_SYMBOLS)[0].place,
        f"the .nv.merc sections are left out, because {cause}; "
        f"the module now runs only on {cubin.processor(builder.header)}",
    )
    builder.leave_out({key for key, part in builder.parts.items() if cubin.is_second_form(part.header)})
    builder.header = cubin.without_second_form(builder.header)
    for part in builder.of_type(cubin.SHT_COMPAT):
        part.data = _without_finalizing(part)


def _without_finalizing(part: Part) -> bytes:
    data = bytearray(part.contents)
    for each in reversed(attributes.parse(part.contents)):
        if each.code == attributes.CAN_FASTPATH_FINALIZE:
            del data[each.offset : each.offset + each.size]
    return bytes(data)
