"""The loader's tables in exact source: `.dynamic` entries, and the two hash tables of the dynamic symbols."""

from __future__ import annotations

from collections.abc import Iterator
from struct import Struct
from typing import TYPE_CHECKING, Any

from gpuasm.elf import hashes, records
from gpuasm.exact import vocabulary as words
from gpuasm.exact.data import INDENT, Field
from gpuasm.exact.parts import Part
from gpuasm.source.sections import SymbolTable
from gpuasm.source.statement import SourceError, Statement

if TYPE_CHECKING:
    from gpuasm.exact.builder import Builder
    from gpuasm.exact.printer import Printer

_ENTRY = Struct("<QQ")
_GNU_HEADER = Struct("<4I")
_MAX_BUCKETS = 1 << 22
_ADDRESS_TAGS = {
    3: "pltgot", 4: "hash", 5: "strtab", 6: "symtab", 7: "rela", 12: "init", 13: "fini", 17: "rel",
    23: "jmprel", 25: "init_array", 26: "fini_array", 0x6FFFFEF5: "gnu_hash", 0x6FFFFFF0: "versym",
    0x6FFFFFFC: "verdef", 0x6FFFFFFE: "verneed",
}  # fmt: skip
#: Each tag that holds a size, with the tag of that table's address.
_SIZE_TAGS = {
    2: ("pltrelsz", 23), 8: ("relasz", 7), 10: ("strsz", 5), 18: ("relsz", 17), 27: ("init_arraysz", 25),
    28: ("fini_arraysz", 26),
}  # fmt: skip
_OTHER_TAGS = {
    0: "null", 1: "needed", 9: "relaent", 11: "syment", 14: "soname", 16: "symbolic", 19: "relent",
    20: "pltrel", 22: "textrel", 30: "flags", 0x6FFFFFF9: "relacount", 0x6FFFFFFB: "flags_1",
}  # fmt: skip
_TAGS = words.Words(64, _ADDRESS_TAGS | _OTHER_TAGS | {tag: name for tag, (name, _) in _SIZE_TAGS.items()})

_ENTRY_OPTIONS: dict[str, words.Reader] = {
    "address_of": words.reference,
    "size_of": words.reference,
    "value": Statement.expression,
}
_HASH_OPTIONS: dict[str, words.Reader] = {"buckets": lambda statement: statement.integer(1, _MAX_BUCKETS)}
_GNU_HASH_OPTIONS = _HASH_OPTIONS | {
    "first": lambda statement: statement.integer(1, (1 << 32) - 1),
    "bloom_words": _HASH_OPTIONS["buckets"],
    "shift": words.unsigned(5),
}


def entry_fields(printer: Printer, index: int) -> Iterator[tuple[int, Field]]:
    """The lines of a section of type dynamic, by offset."""
    data = printer.elf.contents(printer.sections[index])
    entries = list(_ENTRY.iter_unpack(data[: len(data) - len(data) % _ENTRY.size]))
    values = dict(entries)
    # The section that starts at each address. Of several, the largest wins.
    loaded = [(s.size, s.address, i) for i, s in enumerate(printer.sections) if s.flags & records.SHF_ALLOC]
    starts = {address: i for _, address, i in sorted(loaded)}
    for number, (tag, value) in enumerate(entries):
        option = f", value={value:#x}" if value else ""
        sized = starts.get(values.get(_SIZE_TAGS[tag][1], -1)) if tag in _SIZE_TAGS else None
        if tag in _ADDRESS_TAGS and value in starts:
            option = f", address_of={printer.section_names[starts[value]]}"
        elif tag in _ADDRESS_TAGS and (place := printer.locate(value)):
            option = f", value={printer.name(*place)}"
        elif sized and printer.sections[sized].size == value:
            option = f", size_of={printer.section_names[sized]}"
        yield number * _ENTRY.size, Field(_ENTRY.size, f".dynamic {_TAGS.spell(tag)}{option}")


def hash_table_line(printer: Printer, index: int) -> str | None:
    """The directive that builds a hash table again, if one does."""
    section = printer.sections[index]
    data = bytes(printer.elf.contents(section))
    if section.link not in printer.symbols or len(data) < _GNU_HEADER.size:
        return None
    names = [symbol.name for symbol in printer.symbols[section.link]]
    buckets, first, bloom_words, shift = _GNU_HEADER.unpack_from(data)
    most = min(len(data), _MAX_BUCKETS)
    if not 0 < buckets <= most:
        return None
    line = f"{INDENT}.hash_table buckets={buckets}"
    if section.type == records.SHT_HASH:
        return f"{line}\n" if hashes.sysv_table(names, buckets) == data else None
    order = [hashes.gnu_hash(name) % buckets for name in names[first:]]
    is_sound = first and 0 < bloom_words <= most and shift < 32 and order == sorted(order)
    if not is_sound or hashes.gnu_table(names, first, buckets, bloom_words, shift) != data:
        return None
    return f"{line}, first={first}, bloom_words={bloom_words}, shift={shift}\n"


class LoaderTables:
    """Reads `.dynamic` and `.hash_table`, and fills in what they stand for."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._entries: list[tuple[Part, int, int, dict[str, Any]]] = []
        self._hash_tables: dict[Part, dict[str, int]] = {}
        builder.assembler.directives |= {".dynamic": self._read_entry, ".hash_table": self._read_hash_table}

    def _read_entry(self, statement: Statement) -> None:
        part, tag = self._builder.current(statement, records.SHT_DYNAMIC), _TAGS.read(statement)
        options = words.read_options(statement, _ENTRY_OPTIONS)
        if len(options) > 1:
            raise statement.error(f".dynamic takes one of {', '.join(_ENTRY_OPTIONS)}")
        offset = self._builder.reserve(part, _ENTRY.size, statement.place)
        self._entries.append((part, offset, tag, options))

    def _read_hash_table(self, statement: Statement) -> None:
        part = self._builder.current(statement, records.SHT_HASH, records.SHT_GNU_HASH)
        readers = _HASH_OPTIONS if part.header.type == records.SHT_HASH else _GNU_HASH_OPTIONS
        options = words.read_options(statement, readers, comma=False)
        if options.keys() != readers.keys():
            raise SourceError(statement.place, f"this .hash_table needs {', '.join(readers)}")
        self._hash_tables[part] = options

    def build_hash_tables(self) -> None:
        """The GNU table goes first, as it decides the order of the symbols."""
        tables = {part.index: part.symbols for part in self._builder.of_type(*records.SYMBOL_TABLES)}
        for part, options in sorted(self._hash_tables.items(), key=lambda item: "first" not in item[1]):
            table = tables.get(part.header.link)
            if not table or part.body.size:
                problem = "a hash table needs link= to its symbols, and no line but .hash_table"
                self._builder.assembler.error(part.place, problem)
            elif "first" in options:
                _sort_by_bucket(table, options["first"], options["buckets"])
                layout = (options[key] for key in ("first", "buckets", "bloom_words", "shift"))
                part.data = hashes.gnu_table(_names(table), *layout)
            else:
                part.data = hashes.sysv_table(_names(table), options["buckets"])

    def fill_entries(self) -> None:
        for part, offset, tag, options in self._entries:
            value = 0
            if "value" in options:
                value = self._builder.assembler.number(options["value"], 0)
            elif options:
                other = self._builder.find(*options.values())
                if other:
                    value = other.header.address if "address_of" in options else other.size
            part.body.patch(offset, _ENTRY.pack(tag, value))


def _names(table: SymbolTable) -> list[str]:
    return list(map(table.name, range(len(table))))


def _sort_by_bucket(table: SymbolTable, first: int, buckets: int) -> None:
    """Puts a symbol that was renamed or added where the loader will look for it."""
    order = list(range(len(table)))
    order[first:] = sorted(order[first:], key=lambda index: hashes.gnu_hash(table.name(index)) % buckets)
    table.reorder(order)
