"""Keeps what the second form of a cubin's code refers to: sections, symbols and names, all by number."""

from collections.abc import Sequence
from typing import TYPE_CHECKING
from zlib import crc32

from gpuasm.elf.records import Section, Symbol, encode_name
from gpuasm.nvidia import cubin

if TYPE_CHECKING:
    from gpuasm.nvidia.builder import CubinBuilder

SHT_SYMBOLS = 0x70000085
_PROBLEM = (
    "the .nv.merc sections refer to the module's sections, symbols and names by number, and cannot follow "
    "an edit that adds, removes, renames or reorders one; to build without that, delete this original="
)


def fingerprint(sections: Sequence[Section], symbols: Sequence[Symbol], strings: bytes | memoryview) -> int:
    """`sections` start after the null one. Those past the last of the second form do not count."""
    last = next((i for i in reversed(range(len(sections))) if cubin.is_second_form(sections[i])), 0)
    names = [*(each.name for each in sections[:last]), *(each.name for each in symbols)]
    return crc32(encode_name("\0".join(names)), crc32(strings))


def check(builder: "CubinBuilder") -> None:
    parts = list(builder.parts.values())
    for table in builder.of_type(SHT_SYMBOLS):
        if "original" in table.options:
            strings = next((part.contents for part in parts if part.index == table.header.link), b"")
            now = fingerprint([part.header for part in parts], builder.symbols, strings)
            if now != table.options["original"]:
                builder.assembler.error(table.place, _PROBLEM)
