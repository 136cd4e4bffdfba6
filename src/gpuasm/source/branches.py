"""Finds the branches of one reading that need the padding which `padding.py` describes."""

import re
from collections.abc import Iterable, Sequence

from gpuasm.errors import AsmError
from gpuasm.isa.codec import Codec
from gpuasm.source import _reader
from gpuasm.source.diagnostics import describe
from gpuasm.source.sections import Section, SourceLine

_S_NOP = bytes.fromhex("000080bf")
_BRANCH_SIZE = 4
#: How `dis` named a branch's target in format 1: by a count, or in a module by its section and offset.
_PRINTED_LABEL = re.compile(r"\.L\d+(?:_([0-9a-f]+))?")


class FaultyBranches(AsmError):
    """These lines need padding, so the source must be read again."""

    lines: Sequence[SourceLine]


class Branches:
    def __init__(self, reader: _reader.Reader, sections: Sequence[Section]) -> None:
        self._reader, self._sections = reader, sections
        #: The section and ordinal of each branch that has its padding, or is to get none.
        self._settled: set[tuple[int, int]] = set()

    def pad(self, line: SourceLine) -> None:
        """Has a no-op emitted right behind a branch that is yet to be read, ahead of any label."""
        self._reader.insert_after(line.section, line.ordinal, _S_NOP)
        self._settled.add((line.section, line.ordinal))

    def leave_next(self, section: Section) -> None:
        self._settled.add((section.index, self._reader.instruction_count(section.index)))

    def require_distance_unused(self, codec: Codec, distance: int, format_version: int | None) -> None:
        """Raises `FaultyBranches` for the branches whose targets lie this far on."""
        faulty = []
        for index, offset, target_section, target in (
            self._reader.waiting_branches() + self._reader.moved_branches()
        ):
            if (index, offset + distance) != (target_section, target):
                continue
            section = self._sections[index]
            if format_version == 1:
                self._keep_if_stored(section, offset, target)
            faulty.append((section, offset))
        self.require_padded(codec, faulty)

    def require_padded(self, codec: Codec, branches: Iterable[tuple[Section, int]]) -> None:
        """Raises `FaultyBranches` for those of the branches at these offsets that have no padding yet."""
        lines = []
        for section, offset in branches:
            line = section.line_at(offset)
            if line is None or (line.section, line.ordinal) in self._settled:
                continue
            form = codec.scan(section.read(offset, _BRANCH_SIZE)).forms[0]
            if codec.is_plain_branch(form):
                lines.append(line)
        if lines:
            problem = f"{codec.arch} mishandles a branch offset of 0x3f; put an s_nop 0 behind this line"
            error = FaultyBranches([describe(self._reader, lines[0].place, problem, "error")])
            error.lines = lines
            raise error

    def _keep_if_stored(self, section: Section, offset: int, target: int) -> None:
        """Format 1 had no `.unpadded`, and what `dis` wrote in it must still build the same bytes."""
        line = section.line_at(offset)
        assert line
        label = _PRINTED_LABEL.search(describe(self._reader, line.place, "", "note").source)
        if label and (not label[1] or int(label[1], 16) == target):
            problem = "the hardware mishandles this branch's offset of 0x3f, which format 1 keeps"
            self._reader.report(line.place, f"{problem}; put an s_nop 0 behind it", False)
            self._settled.add((line.section, line.ordinal))
