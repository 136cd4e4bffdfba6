"""Finds the edits of an unlinked object that its relocations would undo, or that they do not cover."""

import re
from bisect import bisect_right
from collections.abc import Collection, Sequence

from gpuasm.amd.binary import addresses
from gpuasm.amd.binary.codeobject import Relocation
from gpuasm.amd.exact.dialect import DIALECT
from gpuasm.amd.isa import undecoded
from gpuasm.amd.isa.lengths import WORD
from gpuasm.elf import records
from gpuasm.isa.codec import Codec
from gpuasm.source.assembler import Assembler
from gpuasm.source.sections import Section
from gpuasm.source.statement import NOWHERE, Place

_SIZES: dict[int, int] = {Relocation.NONE: 0, Relocation.REL16: 2, Relocation.ABS64: 8, Relocation.REL64: 8}
_OF_NO_LITERAL = Relocation.NONE, Relocation.REL16
#: How `dis` starts and ends the line of an instruction that has a relocation.
_LABEL, _COMMENT = re.compile(r"\.Lat\d\w*:"), "// R_AMDGPU_"
#: A distance that source works out names the label that it counts from.
_ORIGIN = re.compile(r",.*\.L")
_ZERO = re.compile(rb"(?=\0{4})")


def replaced(code: bytes | memoryview, relocation: records.Relocation) -> int:
    """The number that the linker discards. Without an addend in the table, it adds to it instead."""
    size = 0 if relocation.addend is None else _SIZES.get(relocation.type, WORD)
    return int.from_bytes(code[relocation.offset : relocation.offset + size], "little")


class Check:
    """Of one section, whose literals must have their values."""

    def __init__(
        self, assembler: Assembler, codec: Codec, section: Section, relocations: Sequence[records.Relocation]
    ) -> None:
        self._assembler, self._codec, self._code = assembler, codec, memoryview(section.data)
        self._offsets, _, self._places = section.instructions()
        self._relocations = {each.offset: each for each in relocations}

    def relocated_lines(self, placeholders: Collection[int]) -> None:
        """`placeholders` are the numbers but 0 that relocations replaced before any edit."""
        for offset, each in self._relocations.items():
            name, start = DIALECT.relocation_types.spell(each.type), offset - WORD
            is_past = start not in self._relocations and self._size(start) == WORD
            # Where the original has a relocation at the start of an instruction, its line says so.
            hits_next = each.type not in _OF_NO_LITERAL and self._size(offset) and not self._is_marked(offset)
            if is_past and (hits_next or self._is_marked(start)):
                problem = f"{name} fills in a literal that this instruction lacks"
                self._assembler.error(self._place(start), f"{problem}; write lit(0), or remove its .reloc")
            elif (
                (number := replaced(self._code, each)) and number not in placeholders and self._place(offset)
            ):
                problem = f"{name} replaces this line's number; change its .reloc instead"
                self._assembler.warning(self._place(offset), problem)

    def copied_lines(self, placeholders: Collection[int]) -> None:
        """Warns once for each address whose literal still waits for a relocation, and has none."""
        seen, blanks = set(self._relocations), {0, *placeholders}
        for found in addresses.pc_relative(
            self._codec, self._code, 0, undecoded.scan(self._codec, self._code)
        ):
            fields = [operand.offset + WORD for operand in found.operands]
            for at in fields[:1] if seen.isdisjoint(fields) else ():
                is_blank = int.from_bytes(self._code[at : at + WORD], "little") in blanks
                if is_blank and not _ORIGIN.search(self._source(at).partition("//")[0]):
                    self._warn_of_copy(at)
                    seen.update(fields)
        for zero in _ZERO.finditer(self._code) if self._relocations else ():
            is_spare = (at := zero.start()) % WORD == 0 and at not in seen
            if is_spare and _COMMENT in self._source(at) and self._size(at - WORD) == 2 * WORD:
                self._warn_of_copy(at)

    def _is_marked(self, offset: int) -> bool:
        return bool(_LABEL.search(self._source(offset)))

    def _warn_of_copy(self, offset: int) -> None:
        problem = "no relocation fills in this line's address; give it a label and a .reloc of its own"
        if self._place(offset):
            self._assembler.warning(self._place(offset), problem)

    def _size(self, offset: int) -> int:
        """That of the instruction whose line starts here, or 0."""
        line = bisect_right(self._offsets, offset) - 1
        is_line = line >= 0 and self._offsets[line] == offset
        return self._codec.scan(self._code[offset : offset + 4 * WORD]).offsets[1] if is_line else 0

    def _place(self, offset: int) -> Place:
        """That of the instruction that holds a byte; for data, nowhere."""
        line = bisect_right(self._offsets, offset) - 1
        is_inside = line >= 0 and offset < self._offsets[line] + self._size(self._offsets[line])
        return Place(self._places[line]) if is_inside else NOWHERE

    def _source(self, offset: int) -> str:
        place = self._place(offset)
        return self._assembler.diagnostic(place, "").source if place else ""
