"""Builds the symbol, relocation and string tables of a module from `.symbol` and `.reloc` lines."""

import re
from typing import Any

from gpuasm.elf import records, writer
from gpuasm.elf.records import Relocation, Symbol
from gpuasm.exact import headers
from gpuasm.exact import vocabulary as words
from gpuasm.exact.contents import Contents
from gpuasm.exact.parts import Part, RelocationLine, SymbolLine
from gpuasm.exact.strings import Strings
from gpuasm.exact.vocabulary import Reference
from gpuasm.source.sections import signed
from gpuasm.source.statement import Place, SourceError, Statement

_ADDENDS = -(1 << 63), (1 << 63) - 1
#: Options of `.symbol` that mean the same on any line. Thousands of symbols may share them.
_CONSTANT_OPTIONS = re.compile(r"(, (type=|bind=|other=|section=@)\w+|, value=0x[0-9a-f]+)*")
_RELOCATION_OPTIONS: dict[str, words.Reader] = {
    "addend": lambda statement: statement.integer(*_ADDENDS),
    "to": Statement.expression,
    "origin": words.unsigned(64),
}


class Tables:
    """Tables get their sizes in `assign_names`, their values in `fill` and their bytes in `pack`."""

    def __init__(self, builder: Contents) -> None:
        self._builder, self._assembler = builder, builder.assembler
        self._strings: dict[Part, Strings] = {}
        self._by_index: dict[int, Part] = {}
        self._known_options: dict[str, dict[str, Any]] = {}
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
        table = self._builder.current(statement, *words.SYMBOL_TABLES)
        key, place = statement.symbol(), statement.last
        if key in table.symbol_indices or "\0" in key:
            raise statement.error("give the symbol a name of its own here, and its real one with name=")
        line = SymbolLine(key, {"section": records.SHN_UNDEF}, place)
        table.symbol_lines.append(line)  # stands in if the options are wrong, to spare its users an error
        table.symbol_indices[key] = len(table.symbol_lines)
        table.symbol_lines[-1] = SymbolLine(key, self._read_symbol_options(statement, place), place)

    def _read_symbol_options(self, statement: Statement, place: Place) -> dict[str, Any]:
        text = statement.unread()
        if text in self._known_options:
            statement.rest()
            return self._known_options[text]
        options = words.read_options(statement, self._symbol_options)
        for one, other in ("at", "section"), ("end", "size"), ("end", "section"):
            if one in options and other in options:
                raise SourceError(place, f"a symbol takes {one}= or {other}=, not both")
        if "value" in options and "section" not in options:
            raise SourceError(place, "value= needs section=")
        if _CONSTANT_OPTIONS.fullmatch(text):
            self._known_options[text] = options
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
        for table in builder.of_type(*words.SYMBOL_TABLES):
            names = self._string_table(self._by_index.get(table.header.link), table.place)
            table.symbols = [Symbol()]
            for key, options, _ in table.symbol_lines:
                get = options.get
                name = get("name", key)
                offset = names.offset(name, get("name_offset"))
                table.symbols.append(
                    Symbol(name, get("bind", 0), get("type", 0), get("other", 0), 0, 0, 0, offset)
                )
            if "info" not in table.options:
                table.header = table.header._replace(info=headers.first_global(table.symbols))
        for part, strings in self._strings.items():
            part.data = bytes(strings.data)
        for table in builder.of_type(*words.ENTRY_SIZES):
            table.data = bytes(
                words.ENTRY_SIZES[table.header.type] * len(table.symbols or table.relocation_lines)
            )
            if table.body.size:
                self._assembler.error(table.place, f"{table.key} is a table, which cannot hold code or data")

    def fill(self) -> None:
        for table in self._builder.of_type(*words.SYMBOL_TABLES):
            for number, line in enumerate(table.symbol_lines, 1):
                name, binding, kind, other, _, _, _, name_offset = table.symbols[number]
                table.symbols[number] = Symbol(name, binding, kind, other, *self._locate(line), name_offset)
        for table in self._builder.of_type(*words.RELOCATION_TABLES):
            table.relocations = [self._relocation(table, line) for line in table.relocation_lines]

    def pack(self) -> None:
        for table in self._builder.of_type(*words.SYMBOL_TABLES):
            table.data = writer.pack_symbols(table.symbols)
        for table in self._builder.of_type(*words.RELOCATION_TABLES):
            table.data = writer.pack_relocations(table.relocations)

    def _string_table(self, part: Part | None, user: Place) -> Strings:
        if part is None or part.header.type != records.SHT_STRTAB:
            self._assembler.error(user, "names need a section of type strtab")
            return Strings(b"")
        if part not in self._strings:
            self._strings[part] = Strings(part.body.data)
        return self._strings[part]

    def _locate(self, line: SymbolLine) -> tuple[int, int, int]:
        """A symbol's section, value and size."""
        options, builder = line.options, self._builder
        size = self._assembler.number(options["size"], 0) if "size" in options else 0
        section = options.get("section")
        if section is None and options.get("type") == records.STT_SECTION and "at" not in options:
            section = Reference(line.key, line.place)
        if isinstance(section, int):
            return section, options.get("value", 0), size
        if section:
            part, offset = builder.find(section), options.get("value", 0)
        else:
            part, offset = self._label(options.get("at") or Reference(line.key, line.place))
        if part and "end" in options:
            other, end = self._label(options["end"])
            if other and (other is not part or end < offset):
                self._assembler.error(
                    options["end"].place, "a symbol must end in its section, after its start"
                )
            size = max(0, end - offset)
        return (part.index, (builder.base(part) + offset) % (1 << 64), size) if part else (0, 0, 0)

    def _label(self, label: Reference) -> tuple[Part | None, int]:
        symbol = self._assembler.symbol(label.key)
        if symbol.section is None:
            self._assembler.error(label.place, f"there is no label {label.key}")
            return None, 0
        return self._builder.part_of[symbol.section.index], symbol.value

    def _relocation(self, table: Part, line: RelocationLine) -> Relocation:
        symbols, number = self._by_index.get(table.header.link, table), 0
        if isinstance(line.symbol, Reference):
            number = self._builder.symbol_index(line.symbol, symbols)
        addend = line.options.get("addend", 0)
        if "to" in line.options:
            origin = symbols.symbols[number].value if number else 0
            addend = signed(self._assembler.number(line.options["to"], 0) - origin)
        offset = self._assembler.number(line.where, 0)
        return Relocation(
            offset, line.type, number, addend if table.header.type == records.SHT_RELA else None
        )


def _read_section(statement: Statement) -> Reference | int:
    return words.NO_SECTION.read(statement) if statement.accept("@") else words.reference(statement)
