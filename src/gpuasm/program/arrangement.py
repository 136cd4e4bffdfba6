"""A function's lines in their present order, with the graph and the liveness that follow from it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import count

from gpuasm.program import graph, liveness
from gpuasm.program.graph import Graph, Transfer
from gpuasm.program.line import Label, Line
from gpuasm.program.liveness import Usage
from gpuasm.program.routine import Routine

Slots = Mapping[int, Sequence[Line | Label]]


class Arrangement:
    """Lines go by their position. `slots` are those of the `Draft`, and an edit makes this stale."""

    def __init__(self, routine: Routine, originals: tuple[Line, ...], slots: Slots) -> None:
        self._routine = routine
        self._is_edited = bool(slots)
        self.lines = originals
        #: The position that each slot starts at, and that each label stands before.
        self._starts: list[int] = []
        self._labels: dict[Label, int] = {}
        if self._is_edited:
            self.lines = tuple(self._in_order(originals, slots))

    def _in_order(self, originals: Sequence[Line], slots: Slots) -> Iterator[Line]:
        position = 0
        for number, original in enumerate(originals):
            self._starts.append(position)
            for item in slots.get(number, (original,)):
                if isinstance(item, Label):
                    self._labels[item] = position
                else:
                    position += 1
                    yield item

    @cached_property
    def graph(self) -> Graph:
        if not self._is_edited:
            return self._routine.graph
        return graph.build(range(len(self.lines) + 1), 0, self._transfers())

    def _transfers(self) -> Mapping[int, Transfer]:
        found = {}
        for position, line in enumerate(self.lines):
            transfer = line._code.transfers.get(line._index)
            if transfer and line._target:
                found[position] = transfer._replace(targets=(self._labels[line._target],))
            elif transfer:
                found[position] = transfer._replace(targets=tuple(map(self._position_of, transfer.targets)))
        return found

    def _position_of(self, address: int) -> int:
        """-1 for an address outside the function."""
        index = self._routine.index_of(address)
        return -1 if index is None else self._starts[index]

    @cached_property
    def usage(self) -> Usage:
        usage = self._routine.usage
        if not self._is_edited:
            return usage
        read = []
        written = []
        replaced = []
        wakes = {}
        for position, line in enumerate(self.lines):
            own, index = line._code.usage, line._index
            stand_ins = 0
            for each in line._new.stand_ins:
                stand_ins |= usage.layout.row_mask(each.file, each.number, each.width)
            read.append(own.read[index] & ~stand_ins)
            written.append(own.written[index] & ~stand_ins)
            replaced.append(0 if stand_ins else own.replaced[index])
            if index in own.wakes:
                wakes[position] = own.wakes[index]

        def notes_active_lanes(position: int) -> bool:
            line = self.lines[position]
            return line._code.usage.notes_active_lanes(line._index)

        usage = usage._replace(read=read, written=written, replaced=replaced)
        return usage._replace(wakes=wakes, notes_active_lanes=notes_active_lanes)

    @cached_property
    def live(self) -> list[int]:
        return liveness.live(self.graph, self.usage) if self._is_edited else self._routine.live

    @cached_property
    def positions(self) -> dict[Line, int]:
        return dict(zip(self.lines, count(), strict=False))

    def live_names(self, line: Line) -> frozenset[str]:
        return frozenset(self.usage.layout.members(self.live[self.positions[line]]))
