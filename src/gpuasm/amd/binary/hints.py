"""What the source of a code object that was just built tells about it, and the file does not."""

import re
from bisect import bisect_left
from collections.abc import Collection, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from gpuasm.amd.binary.codeobject import CodeObject, Location

if TYPE_CHECKING:
    from gpuasm.source.built import Built
    from gpuasm.source.sections import Instructions

#: A name after the first comma of a line, and before its comment.
_OPERANDS = re.compile(r",(.*?)(?://|;|$)")
_NAME = re.compile(r"(?<![\w.$@])[A-Za-z_.$][\w.$]*")


class Lines:
    """The lines of source behind the instructions."""

    def __init__(self, built: "Built") -> None:
        self._built = built
        self._instructions: dict[int, Instructions] = {}

    @property
    def is_compiled(self) -> bool:
        """Whether LLVM's compiler wrote the source, by the label that it ends a function with."""
        return self._built.assembler.symbol(".Lfunc_end0").kind == "label"

    @property
    def has_blocks(self) -> bool:
        """Whether the source has a `.kernel`."""
        return bool(self._built.blocks)

    def labels(self, at: Location) -> dict[str, int]:
        """The address of each label in the sources of the instruction at a place."""
        operands = _OPERANDS.search(self._text(at))
        found = {}
        if not operands:
            return {}
        for name in _NAME.findall(operands[1]):
            symbol = self._built.assembler.symbol(name)
            if symbol.section and symbol.section.address is not None:
                found[name] = symbol.section.address + symbol.value
        return found

    def _text(self, at: Location) -> str:
        for start, section in self._built.pieces.get(at.section, ()):
            if not start <= at.offset < start + section.size:
                continue
            if section.index not in self._instructions:
                self._instructions[section.index] = section.instructions()
            lines = self._instructions[section.index]
            line = bisect_left(lines.offsets, at.offset - start)
            if line < len(lines.offsets) and lines.offsets[line] == at.offset - start:
                return self._built.assembler.diagnostic(lines.places[line], "").source
        return ""


class Hints(NamedTuple):
    lines: Lines | None = None
    #: In order, the places where source marks the start of a function, with the wave size of its lines.
    starts: Mapping[Location, int] = MappingProxyType({})
    #: Those of them that no instruction follows before the next, or before the end of the section.
    emptied: Collection[Location] = ()
    #: The descriptors on whose names the metadata and the symbols may disagree.
    unmatched: Collection[str] = ()
    #: The fields that the source of each descriptor names, by the descriptor's location.
    written_fields: Mapping[Location, Collection[str]] = MappingProxyType({})
    #: Whether the source spells halves of registers.
    true16: bool | None = None
    #: The module that the source was printed from, which itself has `is_original`.
    original: CodeObject | None = None
    is_original: bool = False
