"""A module while it is built: its header and its sections, and the ways to look things up in them."""

from typing import Any

from gpuasm.elf import records
from gpuasm.elf.reader import Elf
from gpuasm.elf.records import Header
from gpuasm.errors import Diagnostic
from gpuasm.exact import vocabulary as words
from gpuasm.exact.parts import Part
from gpuasm.exact.vocabulary import Reference
from gpuasm.source.assembler import Assembler
from gpuasm.source.diagnostics import nearest
from gpuasm.source.statement import Place, SourceError, Statement

#: A misspelt section is compared with this many names at most.
_HINTED_NAMES = 200


class Contents:
    """Each step of a build works on this. `builder.Builder` fills it in and runs the steps."""

    def __init__(self, assembler: Assembler, dialect: words.Dialect) -> None:
        self.assembler, self.dialect = assembler, dialect
        #: By name in source; once that has been read, in the order of the file's section headers.
        self.parts: dict[str, Part] = {}
        #: The part of each of the assembler's sections, by that section's index.
        self.part_of: dict[int, Part] = {}
        self.part: Part | None = None
        self.header = Header()
        self.header_options: dict[str, Any] = {}
        #: The first table of type symtab, once the source has been read.
        self.symbol_table: Part | None = None
        self._notes: list[Diagnostic] = []

    @property
    def has_addresses(self) -> bool:
        """Whether symbols and relocations hold addresses, and not offsets in a section."""
        return self.dialect.has_addresses and self.header.type != records.ET_REL

    def original_elf(self) -> Elf | None:
        """The module that the source was printed from, if it records that."""
        return None

    def means_offset(self, user: Part, target: Part) -> bool:
        """Whether a label of `target` stands for its offset, where a line of `user` names it."""
        return False

    def current(self, statement: Statement, *types: int) -> Part:
        """The open section, which must have one of `types` if any are given."""
        if self.part is None:
            raise SourceError(statement.place, f"{statement.name} needs a .section before it")
        if types and self.part.header.type not in types:
            names = " or ".join(map(self.dialect.section_types.spell, types))
            raise SourceError(statement.place, f"{statement.name} belongs in a section of type {names}")
        return self.part

    def note(self, place: Place, message: str) -> None:
        """Tells the user of something that the build has worked out, such as a higher register count."""
        self._notes.append(self.assembler.diagnostic(place, message, "note"))

    def fail(self, place: Place, message: str) -> None:
        """Records an error that the build cannot go on from, and raises AsmError with all so far."""
        self.assembler.error(place, message)
        self.assembler.check()

    def base(self, part: Part) -> int:
        """What symbols and relocations call the start of a section."""
        return part.header.address if self.has_addresses else 0

    def find(self, section: Reference) -> Part | None:
        """The section of this name; else None, after recording an error."""
        if section.key not in self.parts:
            hint = nearest(section.key, list(self.parts)[:_HINTED_NAMES])
            self.assembler.error(section.place, f"there is no section {section.key}{hint}")
        return self.parts.get(section.key)

    def of_type(self, *types: int) -> list[Part]:
        return [part for part in self.parts.values() if part.header.type in types]

    def symbol_index(self, symbol: Reference, table: Part | None = None) -> int:
        """In `table`, or else the first of type symtab. After an error, which is recorded, it is 0."""
        table = table or self.symbol_table
        index = table.symbols.index_of(symbol.key) if table and table.symbols else 0
        if not index:
            self.assembler.error(symbol.place, f"{symbol.key} has no .symbol line")
        return index
