"""Splits a function into data, instructions and padding, and writes them between the lines of its labels."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Literal

from gpuasm.amd.binary import addresses, descriptor
from gpuasm.amd.binary.codeobject import CodeObject, Function
from gpuasm.amd.isa import undecoded
from gpuasm.amd.isa.facts import ADDS_TO_PC, READS_PC
from gpuasm.amd.isa.lengths import WORD
from gpuasm.errors import damage
from gpuasm.exact.data import INDENT, Field, print_data
from gpuasm.isa.codec import LONGEST

S_NOP = (0xBF800000).to_bytes(WORD, "little")
_S_CODE_END = (0xBF9F0000).to_bytes(WORD, "little")
_FILLERS = {S_NOP: "  // s_nop 0", _S_CODE_END: "  // s_code_end", bytes(WORD): ""}
_REVERSED_PADDING = re.compile(b"(?:%s)*+" % b"|".join(re.escape(word[::-1]) for word in _FILLERS))
_RUN = re.compile(rb"(....)\1*+", re.DOTALL)
#: Compilers align the end of a section's code to a line of the instruction cache.
_CACHE_LINE = 64


def is_padding(word: bytes | memoryview) -> bool:
    return bytes(word) in _FILLERS


def padding_size(code: bytes | memoryview) -> int:
    """How much of the end of `code` is words that compilers and linkers pad with."""
    found = _REVERSED_PADDING.match(bytes(code)[::-1])
    return found.end() if found else 0


class Body:
    """Data lies before `start`, instructions up to `stop`, and padding after. Offsets are in the section."""

    def __init__(self, module: CodeObject, function: Function) -> None:
        self.function, self.codec = function, module.codec(function.wave_size)
        self._section = module.elf.sections[function.section]
        self._contents = module.elf.contents(self._section)
        self.start = (function.end or function.start) if function.kind == "data" else function.start
        self.stop = self._find_padding()
        self.code = self._contents[self.start : self.stop]
        self.scan = undecoded.scan(self.codec, self.code, self.start)
        self.pc_relative = list(addresses.pc_relative(self.codec, self.code, self.start, self.scan))

    def _find_padding(self) -> int:
        limit = self.function.limit
        floor = self.function.end or min(self.start + WORD, limit)
        stop = limit - padding_size(self._contents[floor:limit]) if limit % WORD == 0 else limit
        if stop in (self.function.end, limit):
            return stop
        # The last instruction may end in a literal that looks like padding.
        offsets = undecoded.scan(self.codec, self._contents[self.start : limit]).offsets
        return self.start + offsets[bisect_left(offsets, stop - self.start)]

    def instruction_at(self, offset: int) -> int:
        """The start of the instruction that holds the byte at `offset`."""
        if not self.start <= offset < self.stop:
            return offset
        return self.start + self.scan.offsets[bisect_left(self.scan.offsets, offset - self.start + 1) - 1]

    def hidden_addresses(self) -> Iterator[int]:
        """The items where data has put the decoding out of step, so that an address may go unseen."""
        computed = [each.origin + each.distance for each in self.pc_relative if each.distance is not None]
        for entry in (*(target for _, target in self.scan.targets), *computed):
            if self.instruction_at(entry) != entry:
                yield self.instruction_at(entry)
        offsets, forms, _ = self.scan
        if undecoded.has_data(forms.tobytes()):
            inner = sorted(set(range(0, len(self.code), WORD)).difference(offsets))
            words = self.codec.engine.decode_each([bytes(self.code[at : at + LONGEST]) for at in inner])
            for at, word in zip(inner, words, strict=True):
                if word and word[1].startswith((*READS_PC, ADDS_TO_PC)):
                    yield self.instruction_at(self.start + at)

    def text(
        self,
        style: Literal["exact", "plain"],
        marks: Mapping[int, str],
        fields: Mapping[int, Field],
        labels: Mapping[int, str],
        operands: Mapping[int, str],
        comments: Mapping[int, str],
    ) -> bytes:
        """All but the padding that `padding` gives. `marks` are the lines before the function's limit."""
        first, data = self.function.start, ""
        if first < self.start:
            inner = {at - first: lines for at, lines in marks.items() if at < self.start}
            known = {at - first: field for at, field in fields.items() if first <= at < self.start}
            data = print_data(bytes(self._contents[first : self.start]), inner, known)
        code = self._contents[self.start : self.padding_start(marks)]
        has_data = undecoded.has_data(self.scan.forms.tobytes())
        render = partial(undecoded.render, self.codec) if has_data else self.codec.engine.render
        try:
            text = render(code, self.start, style, labels, marks, operands, comments)
        except ValueError as error:
            raise damage(self._section.offset + first, f"in this function's section, {error}") from None
        return data.encode() + text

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
    return [f"{INDENT}.fill {size // WORD}, {WORD}, {value:#x}{_FILLERS[word]}\n"] if size else []


def _align(word: bytes, alignment: int) -> str:
    """Alignment in code fills with `s_nop 0` unless it is told otherwise."""
    power = alignment.bit_length() - 1
    if word == S_NOP:
        return f"{INDENT}.p2align {power}\n"
    return f"{INDENT}.p2alignl {power}, {int.from_bytes(word, 'little'):#x}{_FILLERS[word]}\n"
