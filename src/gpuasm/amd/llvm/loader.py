"""The tables that a loader reads: dynamic symbols, their hashes, relocations, and `.dynamic`."""

import struct
from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from gpuasm.amd.llvm.object import SHT_FINI_ARRAY, SHT_INIT_ARRAY
from gpuasm.elf import hashes, writer
from gpuasm.elf import records as elf
from gpuasm.elf.records import Relocation, Section, Symbol

_BLOOM_BITS_PER_SYMBOL, _BLOOM_SHIFT = 12, 26
_ENTRY = struct.Struct("<2Q")
#: The section that each table's header links to, by type.
_LINKS = {
    elf.SHT_DYNSYM: elf.SHT_STRTAB,
    elf.SHT_DYNAMIC: elf.SHT_STRTAB,
    elf.SHT_GNU_HASH: elf.SHT_DYNSYM,
    elf.SHT_HASH: elf.SHT_DYNSYM,
    elf.SHT_RELA: elf.SHT_DYNSYM,
}


class _Tag(IntEnum):
    """Of an entry in `.dynamic`."""

    NULL = 0
    HASH, STRTAB, SYMTAB, RELA, RELASZ, RELAENT, STRSZ, SYMENT = range(4, 12)
    INIT_ARRAY, FINI_ARRAY, INIT_ARRAYSZ, FINI_ARRAYSZ = range(25, 29)
    GNU_HASH, RELACOUNT = 0x6FFFFEF5, 0x6FFFFFF9


class Table(NamedTuple):
    header: Section
    data: bytes


def tables(
    exported: Mapping[int, Symbol], relocations: Sequence[Relocation], sections: Sequence[Section]
) -> list[Table]:
    """The tables, as ld.lld writes them. A relocation's symbol is a key of `exported`, or 0.

    Their sizes do not depend on addresses. So call it before layout, and again with the file's `sections`,
    which then hold the tables themselves.
    """
    strings = writer.StringTable()
    for symbol in exported.values():
        strings.add(symbol.name)
    undefined = [key for key, symbol in exported.items() if not symbol.section]
    defined = [key for key, symbol in exported.items() if symbol.section]
    buckets = max(len(defined) // 4, 1)
    defined.sort(key=lambda key: hashes.gnu_hash(exported[key].name) % buckets)
    positions = {key: position for position, key in enumerate([0, *undefined, *defined])}
    symbols = [exported.get(key, Symbol()) for key in positions]
    names = [symbol.name for symbol in symbols]
    bloom_words = 1 << (len(defined) * _BLOOM_BITS_PER_SYMBOL // 64).bit_length()
    gnu_table = hashes.gnu_table(names, 1 + len(undefined), buckets, bloom_words, _BLOOM_SHIFT)
    rows = [row._replace(symbol=positions[row.symbol]) for row in relocations]
    rows.sort(key=lambda row: (row.symbol, row.offset))
    numbers = {section.type: number for number, section in enumerate(sections, 1)}

    def table(name: str, kind: int, align: int, entry_size: int, data: bytes) -> Table:
        flags = elf.SHF_ALLOC | elf.SHF_WRITE if kind == elf.SHT_DYNAMIC else elf.SHF_ALLOC
        link, local_count = numbers.get(_LINKS.get(kind, 0), 0), int(kind == elf.SHT_DYNSYM)
        return Table(Section(name, kind, flags, 0, 0, len(data), link, local_count, align, entry_size), data)

    found = [
        table(".dynsym", elf.SHT_DYNSYM, 8, elf.SYMBOL.size, writer.pack_symbols(symbols, strings)),
        table(".gnu.hash", elf.SHT_GNU_HASH, 8, 0, gnu_table),
        table(".hash", elf.SHT_HASH, 4, 4, hashes.sysv_table(names, len(names))),
        table(".dynstr", elf.SHT_STRTAB, 1, 0, bytes(strings.data)),
    ]
    if rows:
        found.append(table(".rela.dyn", elf.SHT_RELA, 8, elf.RELA.size, writer.pack_relocations(rows)))
    by_type = {section.type: section for section in [*(each.header for each in found), *sections]}
    directory = _directory(by_type, relative_count=sum(not row.symbol for row in rows))
    return [*found, table(".dynamic", elf.SHT_DYNAMIC, 8, _ENTRY.size, directory)]


def _directory(by_type: Mapping[int, Section], relative_count: int) -> bytes:
    entries: dict[_Tag, int] = {}
    if table := by_type.get(elf.SHT_RELA):
        entries |= {_Tag.RELA: table.address, _Tag.RELASZ: table.size, _Tag.RELAENT: elf.RELA.size}
    if relative_count:
        entries[_Tag.RELACOUNT] = relative_count
    entries |= {
        _Tag.SYMTAB: by_type[elf.SHT_DYNSYM].address,
        _Tag.SYMENT: elf.SYMBOL.size,
        _Tag.STRTAB: by_type[elf.SHT_STRTAB].address,
        _Tag.STRSZ: by_type[elf.SHT_STRTAB].size,
        _Tag.GNU_HASH: by_type[elf.SHT_GNU_HASH].address,
        _Tag.HASH: by_type[elf.SHT_HASH].address,
    }
    if array := by_type.get(SHT_INIT_ARRAY):
        entries |= {_Tag.INIT_ARRAY: array.address, _Tag.INIT_ARRAYSZ: array.size}
    if array := by_type.get(SHT_FINI_ARRAY):
        entries |= {_Tag.FINI_ARRAY: array.address, _Tag.FINI_ARRAYSZ: array.size}
    return b"".join(_ENTRY.pack(*entry) for entry in [*entries.items(), (_Tag.NULL, 0)])
