"""Checks what a loader and a runtime read before any code: the dynamic tables, and the metadata."""

from collections import Counter
from collections.abc import Iterator, Mapping
from struct import Struct
from typing import Any, NamedTuple

from gpuasm.amd.binary.codeobject import DESCRIPTOR_SUFFIX, OS_ABI_HSA, Relocation
from gpuasm.amd.binary.lift import LiftedCodeObject
from gpuasm.elf import records
from gpuasm.elf.reader import Elf
from gpuasm.elf.records import Section
from gpuasm.errors import FormatError
from gpuasm.program.findings import Finding
from gpuasm.program.structure import MALFORMED, of_module

_ENTRY = Struct("<QQ")
_RELATIVE_COUNT = 0x6FFFFFF9
_FIRST_HASHED = slice(4, 8)
_SHT_INIT_ARRAY, _SHT_FINI_ARRAY = 14, 15


class _Tag(NamedTuple):
    number: int
    name: str
    #: The field of the section's header that the entry holds.
    field: str


#: The entries of `.dynamic` by which a loader finds a section of each type.
_TAGS = {
    records.SHT_DYNSYM: (_Tag(6, "symtab", "address"), _Tag(11, "syment", "entry_size")),
    records.SHT_STRTAB: (_Tag(5, "strtab", "address"), _Tag(10, "strsz", "size")),
    records.SHT_HASH: (_Tag(4, "hash", "address"),),
    records.SHT_GNU_HASH: (_Tag(0x6FFFFEF5, "gnu_hash", "address"),),
    records.SHT_RELA: (
        _Tag(7, "rela", "address"),
        _Tag(8, "relasz", "size"),
        _Tag(9, "relaent", "entry_size"),
    ),
    _SHT_INIT_ARRAY: (_Tag(25, "init_array", "address"), _Tag(27, "init_arraysz", "size")),
    _SHT_FINI_ARRAY: (_Tag(26, "fini_array", "address"), _Tag(28, "fini_arraysz", "size")),
}


def dynamic_tables(elf: Elf) -> Iterator[Finding]:
    if elf.header.type != records.ET_DYN:
        return
    hashes = elf.of_type(records.SHT_HASH, records.SHT_GNU_HASH)
    tables = elf.of_type(records.SHT_DYNAMIC)
    for what, found in (("dynamic", tables), ("dynsym", elf.of_type(records.SHT_DYNSYM)), ("hash", hashes)):
        if not found:
            yield of_module(MALFORMED, f"a loader needs a section of type {what}", "add one")
            return
    for section in hashes:
        if not section.size:
            yield of_module(MALFORMED, f"{section.name} is empty", "give it a .hash_table", section.name)
        elif _hides_symbols(elf, section):
            message = f"{section.name} leaves out symbols that a loader looks up"
            yield of_module(MALFORMED, message, "lower its first=", section.name)
    yield from _dynamic_entries(elf, tables[0])


def _dynamic_entries(elf: Elf, table: Section) -> Iterator[Finding]:
    data = elf.contents(table)
    values = {}
    for number, value in _ENTRY.iter_unpack(data[: len(data) - len(data) % _ENTRY.size]):
        if not number:
            break
        values[number] = value
    else:
        yield of_module(MALFORMED, f"{table.name} has no end", "end it with `.dynamic null`", table.name)
    for section_type, tags in _TAGS.items():
        sections = [
            each for each in elf.of_type(section_type) if each.flags & records.SHF_ALLOC and each.size
        ]
        for tag in tags:
            if sections and values.get(tag.number) not in [getattr(each, tag.field) for each in sections]:
                yield _missing_tag(table, tag, sections[0])
    yield from _relative_relocations(elf, values.get(_RELATIVE_COUNT, 0))


def _missing_tag(table: Section, tag: _Tag, section: Section) -> Finding:
    option = f"value={section.entry_size}" if tag.field == "entry_size" else f"{tag.field}_of={section.name}"
    message = f"{table.name} does not tell a loader the {tag.field.replace('_', ' ')} of {section.name}"
    return of_module(MALFORMED, message, f"give it `.dynamic {tag.name}, {option}`", table.name)


def _relative_relocations(elf: Elf, promised: int) -> Iterator[Finding]:
    """`promised` is how many of them `.dynamic` says that the table starts with."""
    tables = [each for each in elf.of_type(records.SHT_RELA) if each.flags & records.SHF_ALLOC]
    is_whole = tables and tables[0].size % records.RELA.size == 0
    relocations = elf.relocations(tables[0]) if is_whole else []
    if sum(each.type == Relocation.RELATIVE64 for each in relocations[:promised]) < promised:
        message = "`.dynamic relacount` counts more relative relocations than their table starts with"
        yield of_module(MALFORMED, message, "put the .reloc back, or lower the count")
    if any(each.type == Relocation.RELATIVE64 and not each.addend for each in relocations):
        yield of_module(MALFORMED, "a relative .reloc leads nowhere", "give it to=", tables[0].name)


def _hides_symbols(elf: Elf, table: Section) -> bool:
    """A GNU hash table leaves out the symbols before its `first`, which must all be undefined or local."""
    if table.type != records.SHT_GNU_HASH:
        return False
    first = int.from_bytes(elf.contents(table)[_FIRST_HASHED], "little")
    if first <= 1:
        return False
    return any(each.section and each.binding for each in elf.symbols(elf.linked(table))[:first])


def metadata_faults(module: LiftedCodeObject) -> Iterator[Finding]:
    """The entries that an edit has left alone are not read."""
    if module.elf.header.os_abi != OS_ABI_HSA:
        return
    original = module.hints.original
    known = original.described if isinstance(original, LiftedCodeObject) else {}
    try:
        documents = module.metadata
    except FormatError:
        yield _fault("the metadata cannot be read", "mend its note")
        return
    for document in documents:
        entries = document.get("amdhsa.kernels") if isinstance(document, dict) else None
        if isinstance(entries, list):
            entries = [each for each in entries if not _is_known(each, known)]
            if entries or not known or "amdhsa.version" not in document:
                yield from _document_faults({**document, "amdhsa.kernels": entries})
        else:
            yield from _document_faults(document)
    names = Counter(
        entry[".name"] for entry in module.described.values() if isinstance(entry.get(".name"), str)
    )
    for name, count in names.items():
        if count > 1:
            yield _fault(f"{count} kernels have the .name {name} in the metadata", "give each its own")


def _is_known(entry: Any, known: Mapping[str, Any]) -> bool:
    symbol = entry.get(".symbol") if isinstance(entry, dict) else None
    if not isinstance(symbol, str):
        return False
    return known.get(symbol) is entry or bool(known.get(symbol) == entry)


def _document_faults(document: Any) -> Iterator[Finding]:
    from gpuasm.amd.binary import metadata_schema

    for kernel, fault in metadata_schema.faults(document):
        symbol = kernel.get(".symbol") if isinstance(kernel, dict) else None
        yield _fault(fault, "correct the metadata", symbol if isinstance(symbol, str) else None)


def _fault(message: str, fix: str, symbol: str | None = None) -> Finding:
    finding = of_module("metadata", message, fix, symbol)
    return finding._replace(kernel=symbol.removesuffix(DESCRIPTOR_SUFFIX)) if symbol else finding
