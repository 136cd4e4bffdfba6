"""The places of an ELF file that is being written as source, and the labels and lines that mark them."""

from bisect import bisect_right
from collections.abc import Sequence, Set
from enum import IntEnum
from typing import NamedTuple

from gpuasm.elf import records
from gpuasm.elf.reader import Elf
from gpuasm.elf.records import Relocation, Section, Symbol, encode_name
from gpuasm.errors import printable
from gpuasm.exact import headers, layout
from gpuasm.exact import vocabulary as words
from gpuasm.exact.data import INDENT
from gpuasm.source.statement import quote_bytes

#: A section without bytes is written with `size=` from here on, and then has no labels.
MAX_ZEROS = 1 << 28
_WITHOUT_LABELS = (records.SHT_NULL, records.SHT_STRTAB, *records.SYMBOL_TABLES, *words.RELOCATION_TABLES)


class Layer(IntEnum):
    """The order of the lines that stand at one offset."""

    TRAILER = -1  # a label that may end the line before
    END = 0  # labels that end what comes before
    PADDING = 1
    HEADING = 2  # comments, anchors and pins
    SYMBOL = 3
    LABEL = 4
    TAG = 5  # labels that name one instruction, and so must stay next to it


class BranchLabels(NamedTuple):
    """As the engine's `render` takes them."""

    named: dict[int, str]
    numbered: Sequence[int] = ()
    prefix: str = ""


class Places:
    """Sections are known by index, and a place is a section and an offset in it."""

    def __init__(self, elf: Elf, dialect: words.Dialect) -> None:
        self.elf, self.dialect, self.sections = elf, dialect, elf.sections
        headers.check(elf, dialect)
        #: Whether symbols and relocations hold addresses, and not offsets in a section.
        self.has_addresses = dialect.has_addresses and elf.header.type != records.ET_REL
        self._keys = words.unique_keys([section.name for section in self.sections])
        self._parts = headers.parts(elf, self._keys, self.has_addresses)
        self._placements = layout.explain(self._parts, elf.data)
        self._label_limits = {
            index: section.size
            for index, section in enumerate(self.sections)
            if index and self._takes_labels(index)
        }
        self._mapped = sorted(
            (section.address, section.size, index)
            for index, section in enumerate(self.sections)
            if self.has_addresses and section.flags & records.SHF_ALLOC
        )
        #: The entries of each table, by the index of its section.
        self.symbols = {i: self._read_symbols(self.sections[i]) for i in self.indices(*records.SYMBOL_TABLES)}
        self.relocations = {i: self._read_relocations(i) for i in self.indices(*words.RELOCATION_TABLES)}
        self._marks: dict[int, dict[int, dict[str, Layer]]] = {}
        #: The symbols that an instruction can name a place by.
        self._usable_names: dict[tuple[int, int], str] = {}

    def _read_symbols(self, table: Section) -> list[Symbol]:
        if self.elf.linked(table).type != records.SHT_STRTAB:
            raise self.elf.damage(
                table.offset, f"the names of {printable(table.name)} are in no string table"
            )
        symbols = self.elf.symbols(table)
        if not symbols or any(symbols[0][1:]):
            raise self.elf.damage(
                table.offset, f"{printable(table.name)} does not start with the null symbol"
            )
        return symbols

    def _read_relocations(self, index: int) -> list[Relocation]:
        table = self.sections[index]
        relocations, count = self.elf.relocations(table), len(self.symbols.get(table.link, [None]))
        for number, relocation in enumerate(relocations):
            if relocation.symbol >= count:
                offset = table.offset + number * words.ENTRY_SIZES[table.type]
                raise self.elf.damage(
                    offset, f"a relocation names symbol {relocation.symbol}, of only {count}"
                )
        return relocations

    # Finding things.

    def indices(self, *types: int) -> list[int]:
        return [index for index, section in enumerate(self.sections) if section.type in types]

    def is_code(self, index: int) -> bool:
        return records.is_code(self.sections[index])

    def base(self, index: int) -> int:
        """What symbols and relocations call the start of a section."""
        return self.sections[index].address if self.has_addresses else 0

    def locate(self, address: int) -> tuple[int, int] | None:
        """The section and offset of an address. The end of a section counts, if no other starts there."""
        found = bisect_right(self._mapped, (address, 1 << 64, 0))
        if not found:
            return None
        start, _, index = self._mapped[found - 1]
        return (index, address - start) if self.can_label(index, address - start) else None

    def can_label(self, index: int, offset: int) -> bool:
        return 0 <= offset <= self._label_limits.get(index, -1)

    def _takes_labels(self, index: int) -> bool:
        section = self.sections[index]
        if section.type == records.SHT_NOBITS:
            return section.size < MAX_ZEROS
        return section.type not in _WITHOUT_LABELS and not self._placements[self._keys[index]].same_as

    def place_of(self, symbol: Symbol) -> tuple[int, int] | None:
        """The section and offset of a symbol, if a label can stand there."""
        if symbol.section >= len(self.sections):
            return None
        offset = symbol.value - self.base(symbol.section)
        return (symbol.section, offset) if self.can_label(symbol.section, offset) else None

    # Naming places.

    def insert(self, index: int, offset: int, lines: str, layer: Layer) -> None:
        """Puts whole lines at an offset, once."""
        self._marks.setdefault(index, {}).setdefault(offset, {})[lines] = layer

    def label(self, index: int, offset: int, kind: str = "", layer: Layer = Layer.LABEL) -> str:
        """Defines a local label. Those of different `kind` at one place can part ways in an edit."""
        name = f".L{kind}{index}_{offset:x}"
        self.insert(index, offset, name + ":\n", layer)
        return name

    def end_label(self, index: int, offset: int) -> str:
        """A label for the end of what comes before `offset`: it stands ahead of any padding there."""
        return self.label(index, offset, "end", Layer.END)

    def name(self, index: int, offset: int) -> str:
        """The symbol at a place if an instruction can use its name; else a local label."""
        return self._usable_names.get((index, offset)) or self.label(index, offset)

    def branch_labels(self, index: int, targets: Set[int]) -> BranchLabels:
        """Names the targets of branches. Call it once all other places of the section have their lines.

        Most targets have no other line, and the engine labels those at a small part of the cost.
        """
        marked = self._marks.get(index, {}).keys() & targets
        named = {target: self.name(index, target) for target in marked}
        return BranchLabels(named, list(targets - marked), f".L{index}_")

    def pin(
        self,
        index: int,
        offset: int,
        reason: str,
        layer: Layer = Layer.HEADING,
        origin: tuple[str, int] | None = None,
    ) -> None:
        """Makes `asm` refuse an edit that moves this place. `reason` ends the sentence "..., but".

        With `origin`, an earlier label and its offset, only the distance from there is held.
        """
        line = (
            f"{INDENT}.pin {offset - origin[1] if origin else offset:#x}, {quote_bytes(encode_name(reason))}"
        )
        self.insert(index, offset, f"{line}, from={origin[0]}\n" if origin else f"{line}\n", layer)

    def marks(self, index: int) -> dict[int, str]:
        """The lines to put at each offset of a section."""
        return {
            offset: "".join(sorted(lines, key=lines.__getitem__) if len(lines) > 1 else lines)
            for offset, lines in self._marks.get(index, {}).items()
        }
