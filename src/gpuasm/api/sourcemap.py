"""Ties the instructions of a file that was just built to their lines of source."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from gpuasm.errors import Diagnostic
from gpuasm.source.assembler import Assembler
from gpuasm.source.sections import Instructions, Section

if TYPE_CHECKING:
    from gpuasm.program.records import Routine


class Line(NamedTuple):
    """An instruction's line: the assembler's section, and its position among that section's instructions."""

    section: int
    ordinal: int


class _Piece(NamedTuple):
    """A section of the source, at `offset` in a section of the file."""

    offset: int
    section: Section


class SourceMap:
    """`module` is the ELF file that `assembler` went into, or None for bare code."""

    def __init__(self, assembler: Assembler, module: bytes | None) -> None:
        self._assembler = assembler
        self._instructions: dict[int, Instructions] = {}
        #: By the index of a section in the file: where it starts there, and its pieces in order.
        self._starts, self._pieces = {0: 0}, {0: [_Piece(0, section) for section in assembler.sections[:1]]}
        if module is not None:
            self._match_sections(module)

    def position(self, routine: "Routine", address: int) -> int:
        """The offset in the output."""
        return self._starts[routine.section] + routine.offset + address - routine.address

    def line(self, routine: "Routine", address: int, *, or_next: bool = False) -> Line | None:
        """None where the source has data; with `or_next`, the line after that data."""
        pieces, offset = self._pieces.get(routine.section, []), routine.offset + address - routine.address
        if not (count := bisect_right(pieces, offset, key=lambda piece: piece.offset)):
            return None
        start, section = pieces[count - 1]
        offsets = self._lines(section).offsets
        ordinal = bisect_left(offsets, offset - start)
        is_exact = ordinal < len(offsets) and offsets[ordinal] == offset - start
        return Line(section.index, ordinal) if is_exact or or_next else None

    def diagnostic(
        self, routine: "Routine", address: int, message: str, severity: Literal["error", "warning", "note"]
    ) -> Diagnostic | None:
        if not (line := self.line(routine, address)):
            return None
        return self._assembler.diagnostic(
            self._instructions[line.section].places[line.ordinal], message, severity
        )

    def unprefixed(self, routine: "Routine") -> Iterator[int]:
        """The addresses of the lines that have no scheduling prefix."""
        for start, section in self._pieces.get(routine.section, []):
            offsets, prefixed, _ = self._lines(section)
            for offset, has_prefix in zip(offsets, prefixed, strict=True) if 0 in prefixed else ():
                if not has_prefix and 0 <= (inner := start + offset - routine.offset) < len(routine.code):
                    yield routine.address + inner

    def _lines(self, section: Section) -> Instructions:
        if section.index not in self._instructions:
            self._instructions[section.index] = section.instructions()
        return self._instructions[section.index]

    def _match_sections(self, module: bytes) -> None:
        from gpuasm.elf.reader import Elf
        from gpuasm.elf.records import is_code

        elf = Elf(module)
        left = {section.index: section for section in self._assembler.sections if section.size}
        by_name = {section.name: section for section in reversed(left.values())}
        for index, header in enumerate(elf.sections):
            if not is_code(header):
                continue
            named = by_name.pop(header.name, None)
            if named and named.size == header.size:
                pieces = [_Piece(0, named)]
            elif header.address:  # a linker may have joined several
                placed = (_Piece((each.address or 0) - header.address, each) for each in left.values())
                pieces = [piece for piece in placed if 0 <= piece.offset < header.size]
            else:  # it shares its name, so the source calls it something else
                alike = (each for each in left.values() if each.size == header.size)
                pieces = [_Piece(0, each) for each in alike if each.data == elf.contents(header)][:1]
            for piece in pieces:
                left.pop(piece.section.index, None)
            self._starts[index], self._pieces[index] = (
                header.offset,
                sorted(pieces, key=lambda piece: piece.offset),
            )
