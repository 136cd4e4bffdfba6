"""Writes an ELF file as exact source. A vendor's subclass writes the code, and the sections that it knows."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from functools import cache
from itertools import chain, islice

from gpuasm.elf import records
from gpuasm.elf.reader import Elf
from gpuasm.elf.records import Section, Symbol, encode_name
from gpuasm.exact import debug, headers
from gpuasm.exact import vocabulary as words
from gpuasm.exact.data import INDENT, PIECE_SIZE, Field, data_pieces, print_data, print_zeros
from gpuasm.exact.places import MAX_ZEROS, Layer, Places
from gpuasm.exact.revision import RevisedText
from gpuasm.exact.runs import Piece, chunks
from gpuasm.exact.strings import print_strings
from gpuasm.exact.view import View
from gpuasm.isa.codec import Codec
from gpuasm.source.sections import Strings
from gpuasm.source.statement import quote, quote_bytes
from gpuasm.source.target import FORMAT_VERSION

#: A section's text, whole or in pieces.
Text = str | bytes | Iterable[Piece]


class Rank(IntEnum):
    """The order of the sections in source."""

    ATTRIBUTES = 0
    CODE = 1
    DATA = 2
    DEBUG = 3
    RELOCATIONS = 4
    SYMBOLS = 5
    STRINGS = 6


_TABLE_RANKS = {
    **dict.fromkeys(words.RELOCATION_TABLES, Rank.RELOCATIONS),
    **dict.fromkeys(records.SYMBOL_TABLES, Rank.SYMBOLS),
    records.SHT_STRTAB: Rank.STRINGS,
}


class Printer(Places):
    """Name every place first, with `label` and its kin; then call `source`.

    Symbols, relocations and debug information have named theirs by the end of `__init__`.
    """

    #: That which prints each `Run` that a `body` has.
    run_codec: Codec | None = None

    def __init__(self, elf: Elf, dialect: words.Dialect, view: View) -> None:
        super().__init__(elf, dialect)
        #: A vendor's printer hands each of these routines to `revised`.
        self.revisions = view.revisions
        for (index, _), revision in self.revisions.items():
            for offset, label in revision.labels.items():
                self.insert(index, offset, f"{label}:\n", Layer.LABEL)
        #: How source spells each section, and each symbol of each table.
        self.section_names = [quote(key) for key in self._keys]
        self._symbol_keys = {i: self._key_symbols(symbols) for i, symbols in self.symbols.items()}
        self.symbol_names = {i: [quote(key) for key in keys] for i, keys in self._symbol_keys.items()}
        self._symbol_labels: dict[str, tuple[int, int]] = {}
        self._is_reserved = re.compile(dialect.reserved).fullmatch
        self._listed: dict[int, bytes] = {}
        self._odd_names = self._explain_strings()
        self._tables = {index: self._print_symbols(index) for index in self.symbols}
        self._tables |= {index: self._print_relocations(index) for index in self.relocations}
        for index, offset in debug.anchors(self):
            line = f"{INDENT}.debug_anchor {self.base(index) + offset:#x}\n"
            self.insert(index, offset, line, Layer.HEADING)

    # What a vendor overrides.

    def order(self) -> list[int]:
        """The sections in the order of the source, which is free: what people edit goes first."""
        return sorted(range(1, len(self.sections)), key=self.rank)

    def rank(self, index: int) -> Rank:
        section = self.sections[index]
        if section.type in _TABLE_RANKS:
            return _TABLE_RANKS[section.type]
        if self.is_code(index):
            return Rank.CODE
        return Rank.DEBUG if debug.is_debug(section.name) else Rank.DATA

    def heading(self, index: int) -> str:
        """Comment lines to put above a section."""
        return ""

    def header_options(self) -> dict[str, str]:
        """The options of `.elf`."""
        return headers.print_header(self.elf.header, self.section_names)

    def info_options(self, index: int) -> list[str]:
        """The options that give a section's `sh_info`."""
        section = self.sections[index]
        if index in self.symbols and section.info == headers.first_global(self.symbols[index]):
            return []
        is_link = section.flags & records.SHF_INFO_LINK or section.type in words.RELOCATION_TABLES
        if is_link and 0 < section.info < len(self.sections):
            return [f"info={self.section_names[section.info]}"]
        return [f"info={section.info:#x}"] if section.info or index in self.symbols else []

    def body(self, index: int) -> Text:
        """The lines under a `.section`, which must hold its `marks`. Bytes are UTF-8."""
        section = self.sections[index]
        if index in self._tables:
            return "".join(self._tables[index])
        if section.type == records.SHT_STRTAB:
            return map(str.encode, print_strings(self._listed[index]))
        if section.type == records.SHT_NOBITS and section.size < MAX_ZEROS:
            return print_zeros(section.size, self.marks(index))
        return self.data(index)

    # Writing.

    def data(self, index: int, fields: Mapping[int, Field] | None = None) -> str | Iterator[bytes]:
        """A section's body as data directives, with `fields` in place of the bytes at their offsets."""
        section = self.sections[index]
        strings = section.type == records.SHT_NOTE or bool(
            section.flags & records.SHF_STRINGS or "_txt" in section.name or section.name.endswith("_str")
        )
        data, marks = bytes(self.elf.contents(section)), self.marks(index)
        if len(data) > PIECE_SIZE:
            return map(str.encode, data_pieces(data, marks, fields or {}, strings=strings))
        return print_data(data, marks, fields or {}, strings=strings)

    def revised(
        self, index: int, start: int, stop: int, labels: Mapping[int, str], operands: Mapping[int, str]
    ) -> bytes:
        """The edited routine that starts at an offset, with its marks, up to the padding at `stop`.

        `labels` and `operands` are as the engine's `render` takes them.
        """
        revision = self.revisions[index, start]
        end = min(stop, start + len(revision.original.data))
        text = RevisedText(revision, range(start, end), self._marks.get(index, {}), labels, operands).print()
        if end == stop:
            return text
        # The padding after the routine is written out as far as it has labels.
        marks = {offset - end: lines for offset, lines in self.marks(index).items() if end <= offset < stop}
        padding = self.elf.contents(self.sections[index])[end:stop]
        return text + print_data(bytes(padding), marks, {}).encode()

    def source(self, target: str, only: Iterable[int] | None = None) -> Iterator[bytes]:
        """`target` is the argument of `.target`. With `only` some sections, the result is an excerpt."""
        yield f".gpuasm {FORMAT_VERSION}\n.target {target}\n".encode()
        if only is None:
            options = ", ".join(f"{key}={value}" for key, value in self.header_options().items())
            yield f".elf {options}\n".encode()
        else:
            yield b"// An excerpt, for reading: only the source of a whole module can be assembled.\n"
        sections = map(self._pieces, self.order() if only is None else only)
        yield from chunks(chain.from_iterable(sections), self.run_codec)
        if only is None:
            yield headers.print_trailer(self.elf, self._parts, self._placements, self.has_addresses).encode()

    def _pieces(self, index: int) -> Iterable[Piece]:
        body = "" if self._placements[self._keys[index]].same_as else self.body(index)
        head = f"\n{self.heading(index)}{self._section_line(index)}\n".encode()
        if isinstance(body, str):
            return head, body.encode()
        if isinstance(body, bytes):
            return head, body
        return chain([head], body)

    def _section_line(self, index: int) -> str:
        section, key = self.sections[index], self._keys[index]
        line = [f".section {self.section_names[index]}"]
        line += self._name_options(key, section.name, self._odd_names.get((0, index)))
        if section.type != records.SHT_PROGBITS:
            line.append(f"type={self.dialect.section_types.spell(section.stored_type)}")
        if section.flags:
            line.append(f"flags={words.SECTION_FLAGS.spell(section.flags)}")
        if section.address:
            line.append(f"address={section.address:#x}")
        if section.align != 1:
            line.append(f"align={section.align}")
        if section.entry_size != words.ENTRY_SIZES.get(section.type, 0):
            line.append(f"entry_size={section.entry_size}")
        if section.link:
            is_known = section.link < len(self.sections)
            line.append(f"link={self.section_names[section.link] if is_known else section.link}")
        line += self.info_options(index)
        if section.type == records.SHT_NULL or (
            section.type == records.SHT_NOBITS and section.size >= MAX_ZEROS
        ):
            line.append(f"size={section.size:#x}")
        return ", ".join([*line, f"index={index}", *headers.print_placement(self._placements[key])])

    @staticmethod
    def _name_options(key: str, name: str, offset: int | None) -> list[str]:
        options = [] if key == name else [f"name={quote_bytes(encode_name(name))}"]
        return options if offset is None else [*options, f"name_offset={offset:#x}"]

    def _key_symbols(self, symbols: list[Symbol]) -> list[str]:
        count = len(self.sections)
        return words.unique_keys(
            [
                s.name
                or (self._keys[s.section] if s.type == records.STT_SECTION and s.section < count else "")
                for s in symbols
            ]
        )

    def _explain_strings(self) -> dict[tuple[int, int], int]:
        """Decides what each string table lists. Returns the name offsets that a look-up would get wrong.

        Their keys are (0, section) and (symbol table, symbol).
        """
        users: dict[int, list[tuple[int, Sequence[Section | Symbol]]]] = {}
        users[self.elf.header.names_section] = [(0, self.sections)]
        for index, symbols in self.symbols.items():
            users.setdefault(self.sections[index].link, []).append((index, symbols))
        odd: dict[tuple[int, int], int] = {}
        for index in self.indices(records.SHT_STRTAB):
            tables = users.get(index, ())
            offsets = [each.name_offset for _, table in tables for each in table[1:]]
            contents = self.elf.strings(self.sections[index])
            if Strings.is_in_order(contents, offsets):
                self._listed[index] = b""
                continue
            self._listed[index] = contents
            lost = Strings.not_found_again(contents, offsets)
            if lost:
                keys = [(owner, number) for owner, table in tables for number in range(1, len(table))]
                odd |= {keys[position]: offsets[position] for position in lost}
        return odd

    def _print_symbols(self, table: int) -> list[str]:
        lines = []
        spell_kind = cache(self._spell_kind)
        spell_unplaced = cache(self._spell_unplaced)
        rows = zip(self.symbols[table], self._symbol_keys[table], self.symbol_names[table], strict=True)
        for number, (symbol, key, spelled) in islice(enumerate(rows), 1, None):
            name, binding, kind, other, section, value, size, _ = symbol
            naming = ""
            if key != name or self._odd_names:
                naming = _with_commas(self._name_options(key, name, self._odd_names.get((table, number))))
            if 0 < section < len(self.sections):
                placing = self._spell_place(key, spelled, symbol)
            else:
                placing = spell_unplaced(section, value, size)
            lines.append(f"{INDENT}.symbol {spelled}{naming}{spell_kind(kind, binding, other)}{placing}\n")
        return lines

    def _spell_kind(self, kind: int, binding: int, other: int) -> str:
        options = [f"type={words.SYMBOL_TYPES.spell(kind)}"] if kind else []
        if binding:
            options.append(f"bind={words.BINDINGS.spell(binding)}")
        if other:
            options.append(f"other={self.dialect.symbol_other.spell(other)}")
        return _with_commas(options)

    def _spell_unplaced(self, section: int, value: int, size: int) -> str:
        """For a symbol that no label can stand for."""
        if 0 < section < len(self.sections):
            where, value = self.section_names[section], (value - self.base(section)) % (1 << 64)
        else:
            where = "@" + words.NO_SECTION.spell(section)
        options = [f"section={where}"]
        if value:
            options.append(f"value={value:#x}")
        if size:
            options.append(f"size={size}")
        return _with_commas(options)

    def _spell_place(self, key: str, spelled: str, symbol: Symbol) -> str:
        size = f", size={symbol.size}" if symbol.size else ""
        is_start = symbol.type == records.STT_SECTION and symbol.value == self.base(symbol.section)
        if is_start and key == self._keys[symbol.section]:
            return size
        place = None if is_start else self.place_of(symbol)
        if not place:
            return self._spell_unplaced(symbol.section, symbol.value, symbol.size)
        index, offset = place
        if symbol.size and self.is_code(index) and self.can_label(index, offset + symbol.size):
            size = f", end={self.end_label(index, offset + symbol.size)}"
        is_plain = spelled == key and not key.startswith(".L") and symbol.type != records.STT_SECTION
        if not is_plain or self._symbol_labels.setdefault(key, place) != place:
            return f", at={self.label(index, offset)}{size}"
        self.insert(index, offset, key + ":\n", Layer.SYMBOL)
        if not self._is_reserved(key):
            self._usable_names.setdefault(place, key)
        return size

    def _print_relocations(self, index: int) -> list[str]:
        table = self.sections[index]
        lines = []
        symbols, names = self.symbols.get(table.link, [Symbol()]), self.symbol_names.get(table.link, [])
        is_debug = table.info < len(self.sections) and debug.is_debug(self.sections[table.info].name)
        for offset, kind, number, addend in self.relocations[index]:
            symbol = symbols[number]
            where = self.locate(offset) if self.has_addresses else (table.info, offset)
            is_labelled = where and not is_debug and self.can_label(*where)
            line = [
                self.label(*where, "at", Layer.TAG) if where and is_labelled else hex(offset),
                self.dialect.relocation_types.spell(kind),
                names[number] if number else "0",
            ]
            if is_debug:
                line += [f"addend={addend:#x}"] if addend else []
                line += [f"origin={symbol.value:#x}"] if symbol.value else []
            elif addend is not None:
                line += self.addend_options(symbol if number else None, kind, addend, where)
            elif where and is_labelled:
                self._pin_implicit_addend(symbol, kind, *where)
            lines.append(f"{INDENT}.reloc {', '.join(line)}\n")
        return lines

    def addend_options(
        self, symbol: Symbol | None, kind: int, addend: int, where: tuple[int, int] | None
    ) -> list[str]:
        """An addend that leads to a place in code, or that is itself an address, is written as that place.

        `where` is the section and offset of the relocation.
        """
        if symbol is None:
            target = self.locate(addend)
        elif addend and (start := self.place_of(symbol)) and self.is_code(start[0]):
            target = start[0], start[1] + addend
        else:
            target = None
        if target and self.can_label(*target):
            return [f"to={self.relocation_target(kind, *target)}"]
        return [f"addend={addend:#x}"] if addend else []

    def relocation_target(self, kind: int, index: int, offset: int) -> str:
        """An expression for the place that a relocation's symbol and addend add up to."""
        return self.label(index, offset)

    def _pin_implicit_addend(self, symbol: Symbol, kind: int, index: int, offset: int) -> None:
        start, size = self.place_of(symbol), self.dialect.address_sizes.get(kind, 0)
        addend = int.from_bytes(self.elf.contents(self.sections[index])[offset : offset + size], "little")
        if addend and start and self.is_code(start[0]) and self.can_label(start[0], start[1] + addend):
            for place in start[1], start[1] + addend:
                self.pin(start[0], place, f"data in {self.sections[index].name} holds its offset")


def _with_commas(options: list[str]) -> str:
    """Each with a comma before it."""
    return "".join([f", {option}" for option in options])
