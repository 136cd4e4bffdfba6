"""Edits to one function, and the exact source of the function with those edits."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from gpuasm.exact.data import INDENT, print_data
from gpuasm.exact.places import Layer
from gpuasm.isa.code import Code
from gpuasm.source.signature import Parameter


class Arrival(NamedTuple):
    """The labels of the place before the instruction with this index. They stay if the instruction moves."""

    position: int


class Machine(NamedTuple):
    """An instruction of any code."""

    code: Code
    position: int
    #: The label that it goes to, if it is a branch and has one of its own.
    label: str = ""
    #: Whether its number still stands for the code address that the number of `heir_of` did.
    keeps_reference: bool = False


class Entry(NamedTuple):
    """One instruction, or any source."""

    line: Machine | str
    #: The index of the original instruction whose place in relocations and attributes it takes.
    heir_of: int | None = None
    #: For a line with a source line that has moved: the index of the instruction in whose place it stands.
    guest_of: int | None = None


class ParameterPlace(NamedTuple):
    """Where a parameter that an edit adds will lie."""

    offset: int
    #: What its name stands for in source: an operand, or a number.
    meaning: str | int
    #: The pair of registers that points to the parameters when the kernel starts, where there is one.
    pointer: str = ""


class Revision(NamedTuple):
    original: Code
    #: What to print, in order. A range of indices stands for places and instructions that are as they were.
    items: Sequence[range | Arrival | Entry]
    #: The labels that new branches go to, by their offset in the section.
    labels: Mapping[int, str]
    #: Those that a kernel gains.
    parameters: Sequence[Parameter] = ()


class RevisedText:
    """`span` holds the function's offsets in its section, up to its padding. `marks` are that section's."""

    def __init__(
        self,
        revision: Revision,
        span: range,
        marks: Mapping[int, Mapping[str, Layer]],
        labels: Mapping[int, str],
        operands: Mapping[int, str],
    ) -> None:
        self._items, self._code = revision.items, revision.original
        self._span, self._marks, self._labels, self._operands = span, marks, labels, operands
        offsets = self._code.scan.offsets
        #: The index at which the padding starts.
        self._padding = bisect_left(offsets, len(span))
        #: What an address of the code is above its offset in the section.
        self._base = self._code.address - span.start
        self._targets = {at - self._base: to - self._base for at, to in self._code.scan.targets}

    def print(self) -> bytes:
        return b"".join(self._pieces())

    def _pieces(self) -> Iterator[bytes]:
        for item in self._items:
            if isinstance(item, range):
                yield from self._unchanged(range(item.start, min(item.stop, self._padding)))
            elif isinstance(item, Arrival):
                yield self._place_marks(self._offset(item.position)).encode()
            else:
                yield self._entry(item)

    def _offset(self, index: int) -> int:
        return self._span.start + self._code.scan.offsets[index]

    def _lines(self, offset: int, lowest: Layer, highest: Layer) -> str:
        marks = self._marks.get(offset, {})
        chosen = [line for line, layer in marks.items() if lowest <= layer <= highest]
        return "".join(sorted(chosen, key=marks.__getitem__))

    def _place_marks(self, offset: int) -> str:
        """What ends at the function's start belongs to the function before."""
        follows_another = offset == self._span.start and offset > 0
        return self._lines(offset, Layer.PADDING if follows_another else Layer.END, Layer.LABEL)

    def _tags(self, offset: int) -> str:
        return self._lines(offset, Layer.TAG, Layer.TAG)

    def _trailers(self, end: int) -> str:
        return self._lines(end, Layer.TRAILER, Layer.TRAILER)

    def _unchanged(self, indices: range) -> Iterator[bytes]:
        """Data is printed apart, since the engine might split it otherwise than the lift has."""
        if not indices:
            return
        forms = self._code.scan.forms
        data = [index for index in indices if forms[index] < 0]
        cuts = sorted({indices.start, indices.stop, *data, *(index + 1 for index in data)})
        for first, stop in pairwise(cuts):
            if forms[first] < 0:
                yield self._place_marks(self._offset(first)).encode()
                yield self._entry(Entry(Machine(self._code, first), heir_of=first))
            else:
                yield self._run(range(first, stop))

    def _run(self, indices: range) -> bytes:
        before = {}
        labels = {}
        operands = {}
        start, stop = self._offset(indices.start), self._offset(indices.stop)
        for offset in map(self._offset, indices):
            if offset in self._marks:
                trailers = self._trailers(offset) if offset > start else ""
                before[offset] = trailers + self._place_marks(offset) + self._tags(offset)
            if offset in self._operands:
                operands[offset] = self._operands[offset]
            target = self._targets.get(offset)
            if target is not None and target in self._labels:
                labels[target] = self._labels[target]
        data = self._code.data[start - self._span.start : stop - self._span.start]
        text = self._code.codec.engine.render(data, start, "exact", labels, before, operands)
        return text + self._trailers(stop).encode()

    def _entry(self, entry: Entry) -> bytes:
        line, heir_of, guest_of = entry
        if isinstance(line, str):
            text = f"{INDENT}{line}\n".encode(errors="surrogateescape") if line else b""
        else:
            text = self._machine(line, heir_of)
        if heir_of is None:
            return text
        start, end = self._offset(heir_of), self._offset(heir_of + 1)
        text = self._tags(start).encode() + text + self._trailers(end).encode()
        return text if guest_of is None else self._anchor(heir_of) + text + self._anchor(guest_of)

    def _anchor(self, index: int) -> bytes:
        return f"{INDENT}.debug_anchor {self._code.address_of(index):#x}\n".encode()

    def _machine(self, line: Machine, heir_of: int | None) -> bytes:
        code, index, label, keeps_reference = line
        data, offset = code.bytes_of(index), code.address_of(index) - self._base
        if code.scan.forms[index] < 0:
            return print_data(data, {}, {}).encode()
        labels = {}
        operands = {}
        for _, target in code.codec.engine.targets(data, offset):
            if name := label or self._labels.get(target):
                labels[target] = name
        if keeps_reference and heir_of is not None and self._offset(heir_of) in self._operands:
            operands[offset] = self._operands[self._offset(heir_of)]
        return code.codec.engine.render(data, offset, "exact", labels, {}, operands)
