"""Writes a function's data, instructions and padding between the lines of its labels."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Literal

from gpuasm.amd.binary import descriptor, prefetch
from gpuasm.amd.binary.addresses import Reference
from gpuasm.amd.binary.codeobject import Function
from gpuasm.amd.binary.lift import LiftedCodeObject
from gpuasm.amd.binary.padding import S_CODE_END, S_NOP
from gpuasm.amd.isa import facts, undecoded
from gpuasm.amd.isa.lengths import WORD
from gpuasm.errors import damage
from gpuasm.exact.data import INDENT, Field, print_data
from gpuasm.exact.places import BranchLabels
from gpuasm.exact.runs import Piece, Run
from gpuasm.host.caching import cached_property
from gpuasm.isa import _scans
from gpuasm.isa.codec import LONGEST

Style = Literal["exact", "plain"]

_COMMENTS = {S_NOP: "  // s_nop 0", S_CODE_END: "  // s_code_end", bytes(WORD): ""}
_RUN = re.compile(rb"(....)\1*+", re.DOTALL)
#: Compilers align the end of a section's code to a line of the instruction cache.
_CACHE_LINE = 64


class Body:
    """Data lies before `start`, instructions up to `stop`, and padding after. Offsets are in the section."""

    def __init__(self, module: LiftedCodeObject, function: Function) -> None:
        self.function, self.routine = function, module.code[function.location]
        self.codec = self.routine.codec
        self._section = module.elf.sections[function.section]
        self._contents = module.contents(function.section)
        self.start = self.routine.offset
        self.stop = self.start + len(self.routine.data)
        #: What the routine's addresses call the start of the section.
        self.base = self.routine.address - self.start

    def offset_of(self, index: int) -> int:
        return self.start + self.routine.scan.offsets[index]

    def instruction_at(self, offset: int) -> int:
        """The start of the instruction that holds the byte at `offset`."""
        if not self.start <= offset < self.stop:
            return offset
        return self.offset_of(self.routine.index_at(self.base + offset))

    @cached_property
    def branches(self) -> dict[int, int]:
        """By each offset that a branch leads to, that of a branch."""
        base = self.base
        return {target - base: at - base for at, target in self.routine.scan.targets}

    @cached_property
    def references(self) -> list[Reference]:
        """The computed addresses that must follow an edit."""
        routine = self.routine
        return [
            each for each in routine.references if not prefetch.only_prefetches(routine, each.instruction)
        ]

    def hidden_address(self) -> int | None:
        """An item where data has put the decoding out of step, so that an address may go unseen."""
        routine = self.routine
        computed = [each.target - self.base for each in self.references if each.target is not None]
        astray = _scans.inside_items(routine.scan.offsets, self.start, [*self.branches, *computed])
        if astray:
            return self.instruction_at(astray[0])
        if routine.has_data:
            inner = sorted(set(range(0, len(routine.data), WORD)).difference(routine.scan.offsets))
            for at in inner:
                form = self.codec.scan(routine.data[at : at + LONGEST]).forms[0]
                if self.codec.mnemonics[form] in (*facts.READS_PC, facts.ADDS_TO_PC):
                    return self.instruction_at(self.start + at)
        return None

    def pieces(
        self,
        style: Style,
        marks: Mapping[int, str],
        fields: Mapping[int, Field],
        labels: BranchLabels,
        operands: Mapping[int, str],
        comments: Mapping[int, str],
    ) -> list[Piece]:
        """All but the padding that `padding` gives. `marks` are the lines before the function's limit.

        Code that has data in it must have all of its labels named.
        """
        first, data = self.function.start, ""
        if first < self.start:
            inner = {at - first: lines for at, lines in marks.items() if at < self.start}
            known = {at - first: field for at, field in fields.items() if first <= at < self.start}
            data = print_data(bytes(self._contents[first : self.start]), inner, known)
        code = self._contents[self.start : self.padding_start(marks)]
        named, numbered, prefix = labels
        if not self.routine.has_data:
            return [
                data.encode(),
                Run(code, self.start, named, marks, operands, comments, {}, numbered, prefix),
            ]
        with self._as_damage():
            text = undecoded.render(self.codec, code, self.start, style, named, marks, operands, comments)
        return [data.encode(), text]

    def render(self, pieces: Sequence[Piece], style: Style) -> bytes:
        """The text of its `pieces`, which those of the next bodies with the same codec may follow."""
        with self._as_damage():
            return self.codec.engine.render_all(pieces, style)

    @contextmanager
    def _as_damage(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise damage(self._section.offset, f"in this section, {error}") from None

    def padding_start(self, marks: Mapping[int, str]) -> int:
        """Padding that has a label inside it is written as instructions up to there."""
        stop = max([self.stop, *marks])
        return stop if stop % WORD == 0 else self.function.limit

    def padding(self, start: int, following: Function | None) -> Iterator[str]:
        """Directives that fill from `start` to the limit, and keep what follows aligned after an edit."""
        limit, alignment = self.function.limit, 1
        if following and (following.kind == "kernel" or start < limit):
            alignment = self._alignment(limit, descriptor.ENTRY_ALIGNMENT)
        elif following and following.kind == "data":
            alignment = self._alignment(limit, descriptor.SIZE)
        runs = [(run[1], *run.span()) for run in _RUN.finditer(self._contents, start, limit)]
        for word, at, end in runs or [(S_NOP, limit, limit)]:
            if end == limit and alignment > WORD:
                yield from _fill(word, (end - at) // alignment * alignment)
                yield _align(word, alignment)
            elif end - at >= _CACHE_LINE == self._alignment(end, _CACHE_LINE):
                yield _align(word, _CACHE_LINE)
                yield from _fill(word, (end - at) // _CACHE_LINE * _CACHE_LINE)
            else:
                yield from _fill(word, end - at)

    def _alignment(self, offset: int, most: int) -> int:
        """The largest that `offset` has and that the section keeps."""
        bits = offset | self._section.align | most
        return bits & -bits if self._section.align else 1


def _fill(word: bytes, size: int) -> list[str]:
    value = int.from_bytes(word, "little")
    return [f"{INDENT}.fill {size // WORD}, {WORD}, {value:#x}{_COMMENTS[word]}\n"] if size else []


def _align(word: bytes, alignment: int) -> str:
    """Alignment in code fills with `s_nop 0` unless it is told otherwise."""
    power = alignment.bit_length() - 1
    if word == S_NOP:
        return f"{INDENT}.p2align {power}\n"
    return f"{INDENT}.p2alignl {power}, {int.from_bytes(word, 'little'):#x}{_COMMENTS[word]}\n"
