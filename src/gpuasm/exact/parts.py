"""A section of a module while it is built, with the entries that source gave its table."""

from typing import Any, NamedTuple

from gpuasm.elf import records
from gpuasm.exact.vocabulary import Reference
from gpuasm.source import sections
from gpuasm.source.statement import Expression, Place


class RelocationLine(NamedTuple):
    where: Expression
    type: int
    #: A reference, or the index 0.
    symbol: Reference | int
    options: dict[str, Any]


class Part:
    """`header` gains its link, offset and size as the build goes on. A vendor's hook may replace it."""

    __slots__ = (
        *("anchors", "body", "data", "header", "index", "is_code", "key", "options", "place"),
        *("relocation_lines", "relocations", "symbols"),
    )

    def __init__(
        self, key: str, header: records.Section, body: sections.Section, options: dict[str, Any], place: Place
    ) -> None:
        self.key, self.header, self.body, self.options, self.place = key, header, body, options, place
        self.is_code = records.is_code(header)
        #: In the file; known once the source has been read.
        self.index = 0
        #: The contents, if they are not just what the lines under the `.section` assembled to.
        self.data: bytes | None = None
        self.relocation_lines: list[RelocationLine] = []
        #: None unless it is a table of symbols. Their values are known once sections have addresses.
        self.symbols = body.symbol_table() if header.type in records.SYMBOL_TABLES else None
        self.relocations: list[records.Relocation] = []
        #: Each `.debug_anchor` in turn: the address that debug information knows, and the offset now.
        self.anchors: list[tuple[int, int]] = []

    @property
    def contents(self) -> bytes:
        return self.body.data if self.data is None else self.data

    @property
    def size(self) -> int:
        return self.options.get("size", self.body.size) if self.data is None else len(self.data)

    def symbol_records(self) -> list[records.Symbol]:
        """The `symbols` as they are now, the null one included."""
        return list(map(records.Symbol._make, self.symbols.rows())) if self.symbols else []

    def place_of(self, offset: int) -> Place:
        """The line of the instruction at this offset; or, for data, that of the section."""
        offsets, _, places = self.body.instructions()
        return Place(places[offsets.index(offset)]) if offset in offsets else self.place
