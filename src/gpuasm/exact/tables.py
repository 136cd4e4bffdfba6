"""Builds the symbol, relocation and string tables of a module from `.symbol` and `.reloc` lines."""

import re
from typing import Any, NamedTuple

from gpuasm.elf import records, writer
from gpuasm.elf.records import Relocation
from gpuasm.exact import vocabulary as words
from gpuasm.exact.contents import Contents
from gpuasm.exact.parts import Part, RelocationLine
from gpuasm.exact.vocabulary import Reference
from gpuasm.source.sections import Strings, SymbolTable, signed
from gpuasm.source.statement import Expression, Place, SourceError, Statement

_ADDENDS = -(1 << 63), (1 << 63) - 1
#: Options of `.symbol` that mean the same on any line, but for the label of its end. Many may share them.
_SHARED_OPTIONS = re.compile(
    r"((?:, (?:type=|bind=|other=|section=@)\w+|, value=0x[0-9a-f]+|, size=[0-9]+)*)(?:(, end=)[\w.$]+)?"
)
_RELOCATION_OPTIONS: dict[str, words.Reader] = {
    "addend": lambda statement: statement.integer(*_ADDENDS),
    "to": Statement.expression,
    "origin": words.unsigned(64),
}


class _SectionLine(NamedTuple):
    """A symbol that is placed by the name of its section."""

    table: SymbolTable
    key: str
    section: Reference
    offset: int
    end: Reference | None


class Tables:
    """Tables get their sizes in `assign_names`, their values in `fill` and their bytes in `pack`."""

    def __init__(self, builder: Contents) -> None:
        self._builder, self._assembler = builder, builder.assembler
        self._strings: dict[Part, Strings] = {}
        self._by_index: dict[int, Part] = {}
        self._section_lines: list[_SectionLine] = []
        self._sizes: list[tuple[SymbolTable, str, Expression]] = []
        self._symbol_options: dict[str, words.Reader] = {
            "type": words.SYMBOL_TYPES.read,
            "bind": words.BINDINGS.read,
            "other": builder.dialect.symbol_other.read,
            "at": words.reference,
            "end": words.reference,
            "size": Statement.expression,
            "section": _read_section,
            "value": words.unsigned(64),
            "name": words.read_name,
            "name_offset": words.unsigned(32),
        }

    def read_symbol(self, statement: Statement) -> None:
        table = self._builder.current(statement, *records.SYMBOL_TABLES).symbols
        assert table
        key, place = statement.symbol(), statement.last
        if table.index_of(key) or "\0" in key:
            raise statement.error("give the symbol a name of its own here, and its real one with name=")
        table.add(key)  # stands in if the options are wrong, to spare its users an error
        text = statement.unread()
        options = self._read_symbol_options(statement, place)
        get, own_name = options.get, Reference(key, place)
        section = get("section")
        if section is None and get("type") == records.STT_SECTION and "at" not in options:
            section = own_name
        at = get("at", own_name) if section is None else None
        info = get("bind", 0) << 4 | get("type", 0)
        table.describe_last(get("name", key), get("name_offset"), info, get("other", 0), at, get("end"))
        if isinstance(section, Reference):
            self._section_lines.append(_SectionLine(table, key, section, get("value", 0), get("end")))
        elif section is not None:
            table.set_place(len(table) - 1, section, get("value", 0))

        shared = _SHARED_OPTIONS.fullmatch(text)
        if "size" in options and shared:
            table.set_size(len(table) - 1, self._assembler.number(options["size"], 0))
        elif "size" in options:
            self._sizes.append((table, key, options["size"]))
        if shared and not isinstance(section, Reference):
            table.learn(shared[1] + (shared[2] or ""))

    def _read_symbol_options(self, statement: Statement, place: Place) -> dict[str, Any]:
        options = words.read_options(statement, self._symbol_options)
        for one, other in ("at", "section"), ("end", "size"), ("end", "section"):
            if one in options and other in options:
                raise SourceError(place, f"a symbol takes {one}= or {other}=, not both")
        if "value" in options and "section" not in options:
            raise SourceError(place, "value= needs section=")
        statement.finish()
        return options

    def read_relocation(self, statement: Statement) -> None:
        table = self._builder.current(statement, *words.RELOCATION_TABLES)
        where = statement.expression()
        statement.expect(",")
        kind = self._builder.dialect.relocation_types.read(statement)
        statement.expect(",")
        symbol = statement.integer(0, 0) if statement.peek().isdigit() else words.reference(statement)
        options = words.read_options(statement, _RELOCATION_OPTIONS)
        given = options.keys() & {"addend", "to"}
        if given and table.header.type == records.SHT_REL:
            raise statement.error("a section of type rel holds no addends")
        if len(given) > 1:
            raise statement.error("a relocation takes addend= or to=, not both")
        table.relocation_lines.append(RelocationLine(where, kind, symbol, options))

    def assign_names(self) -> None:
        """Puts every name into its string table: those of sections first, then those of symbols."""
        builder = self._builder
        self._by_index = {part.index: part for part in builder.parts.values()}
        builder.symbol_table = next(iter(builder.of_type(records.SHT_SYMTAB)), None)
        reference = builder.header_options["names"]
        names = self._string_table(builder.find(reference), reference.place)
        for part in builder.parts.values():
            offset = names.offset(part.header.name, part.options.get("name_offset"))
            part.header = part.header._replace(name_offset=offset)
        for table in builder.of_type(*records.SYMBOL_TABLES):
            names = self._string_table(self._by_index.get(table.header.link), table.place)
            assert table.symbols
            table.symbols.assign_names(names)
            if "info" not in table.options:
                table.header = table.header._replace(info=table.symbols.first_global())
        for part, strings in self._strings.items():
            part.data = strings.data
        for table in builder.of_type(*words.ENTRY_SIZES):
            count = len(table.symbols or table.relocation_lines)
            table.data = bytes(words.ENTRY_SIZES[table.header.type] * count)
            if table.body.size:
                self._assembler.error(table.place, f"{table.key} is a table, which cannot hold code or data")

    def fill(self) -> None:
        builder = self._builder
        homes = [(part.index, builder.base(part)) for part in builder.part_of.values()]
        for part in builder.parts.values():
            if part.symbols:
                part.symbols.locate(homes)
        for line in self._section_lines:
            self._place_in_section(line)
        for symbols, key, size in self._sizes:
            symbols.set_size(symbols.index_of(key), self._assembler.number(size, 0))
        for table in self._builder.of_type(*words.RELOCATION_TABLES):
            table.relocations = [self._relocation(table, line) for line in table.relocation_lines]

    def pack(self) -> None:
        for table in self._builder.parts.values():
            if table.symbols:
                table.data = table.symbols.pack()
        for table in self._builder.of_type(*words.RELOCATION_TABLES):
            table.data = writer.pack_relocations(table.relocations)

    def _string_table(self, part: Part | None, user: Place) -> Strings:
        if part is None or part.header.type != records.SHT_STRTAB:
            self._assembler.error(user, "names need a section of type strtab")
            return Strings(b"")
        if part not in self._strings:
            self._strings[part] = Strings(part.body.data)
        return self._strings[part]

    def _place_in_section(self, line: _SectionLine) -> None:
        part, index = self._builder.find(line.section), line.table.index_of(line.key)
        if not part:
            return
        line.table.set_place(index, part.index, (self._builder.base(part) + line.offset) % (1 << 64))
        if line.end:
            end = self._assembler.symbol(line.end.key)
            if end.section is not part.body or end.value < 0:
                self._assembler.error(line.end.place, "a symbol must end in its section, after its start")
            line.table.set_size(index, max(end.value, 0))

    def _relocation(self, table: Part, line: RelocationLine) -> Relocation:
        symbols, number = self._by_index.get(table.header.link, table), 0
        if isinstance(line.symbol, Reference):
            number = self._builder.symbol_index(line.symbol, symbols)
        addend = line.options.get("addend", 0)
        if "to" in line.options:
            origin = symbols.symbols.value(number) if symbols.symbols else 0
            addend = signed(self._assembler.number(line.options["to"], 0) - origin)
        offset = self._assembler.number(line.where, 0)
        return Relocation(
            offset, line.type, number, addend if table.header.type == records.SHT_RELA else None
        )


def _read_section(statement: Statement) -> Reference | int:
    return words.NO_SECTION.read(statement) if statement.accept("@") else words.reference(statement)
