"""Ties the instructions of a file that was just built to their lines of source."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from gpuasm.errors import Diagnostic
from gpuasm.source.built import Built
from gpuasm.source.sections import Instructions, Section

if TYPE_CHECKING:
    from gpuasm.program.routine import Routine


class Line(NamedTuple):
    """An instruction's line: the assembler's section, and its position among that section's instructions."""

    section: int
    ordinal: int


class SourceMap:
    def __init__(self, built: Built) -> None:
        self._assembler, self._pieces = built.assembler, built.pieces
        self._instructions: dict[int, Instructions] = {}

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
                if not has_prefix and 0 <= (inner := start + offset - routine.offset) < len(routine.data):
                    yield routine.address + inner

    def _lines(self, section: Section) -> Instructions:
        if section.index not in self._instructions:
            self._instructions[section.index] = section.instructions()
        return self._instructions[section.index]
