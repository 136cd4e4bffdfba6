"""Where each named register holds a value that is still needed.

Instruction i has two points: it reads at 2i, and writes at 2i + 1. So a result may take the register of a
source that nothing reads later.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from gpuasm.program.allocation.accesses import Accesses, History
from gpuasm.program.graph import Graph
from gpuasm.program.routine import Routine

#: A half-open range of points.
Stretch = tuple[int, int]


class _Sleep(NamedTuple):
    """Where some lanes are switched off, before an instruction wakes them."""

    stretches: Sequence[Stretch]
    #: The instructions that saved the mask which wakes them.
    starts: Sequence[int]


class Lifetimes:
    def __init__(self, routine: Routine, accesses: Accesses) -> None:
        self._routine, self._accesses = routine, accesses
        self._graph = graph = routine.graph
        self._block_of = [n for n, block in enumerate(graph.blocks) for _ in range(block.first, block.end)]
        self._rank = {number: rank for rank, number in enumerate(graph.order)}
        self._earliest, self._repeats = _earliest_reachable(graph, self._rank)
        self._wakes = sorted(routine.usage.wakes)
        self._sleeps: dict[int, _Sleep] = {}

    def unwritten_read(self, history: History) -> int | None:
        """The instruction that reads a cell before anything can have written it, if one does."""
        reads = [index for index in history.reads if self._rank[self._block_of[index]] >= self._rank[0]]
        if not reads:
            return None
        first = min(reads, key=self._order)
        is_written = history.writes and min(map(self._order, history.writes)) < self._order(first)
        return None if is_written else first

    def of(self, history: History, *, is_per_lane: bool, is_shared: bool) -> list[Stretch]:
        """A cell's lifetime, as sorted stretches that do not touch."""
        kills = [] if history.is_read_in_idle_lanes and is_per_lane else history.kills
        birth = 0
        if history.writes:
            # Nothing is lost by a first write that leaves a part of the register, or some lanes, alone.
            first_write = min(history.writes, key=self._order)
            rank = self._rank[self._block_of[first_write]]
            birth = self._earliest[rank]
            if not self._repeats[rank] and first_write not in kills:
                kills = sorted([*kills, first_write])
        stretches = [(2 * index + 1, 2 * index + 2) for index in (*history.writes, *history.late_reads)]
        seen: set[int] = set()
        needed = self._back_from(history.reads, kills, birth, seen)
        stretches += needed
        if is_per_lane and self._wakes:
            stretches += self._while_asleep(needed, history.writes, kills, birth, seen)
        if is_shared:
            stretches += self._while_parted(stretches)
        return merged(stretches)

    def first_intruder(self, history: History, writers: Iterable[int]) -> int | None:
        """The first of these instructions whose result one of the reads may get, unless it is a write too."""
        needed = merged(self._back_from(history.reads, history.writes, 0, set()))
        for index in sorted(set(writers) - set(history.writes)):
            count = bisect_left(needed, (2 * index + 2, 0))
            if count and needed[count - 1][1] > 2 * index + 1:
                return index
        return None

    def _order(self, index: int) -> tuple[int, int]:
        return self._rank[self._block_of[index]], index

    def _back_from(
        self, reads: Iterable[int], kills: Sequence[int], birth: int, seen: set[int]
    ) -> list[Stretch]:
        """The points on the paths to these reads from the last kills before them.

        Blocks that rank before `birth` are left out. So are those in `seen`, which gains the others.
        """
        blocks = self._graph.blocks
        stretches = []
        pending = [(self._block_of[index], index, 2 * index + 1) for index in reads]
        while pending:
            number, end, last_point = pending.pop()
            block, count = blocks[number], bisect_left(kills, end)
            if count and kills[count - 1] >= block.first:
                stretches.append((2 * kills[count - 1] + 1, last_point))
                continue
            stretches.append((2 * block.first, last_point))
            for earlier in block.predecessors:
                if earlier not in seen and self._rank[earlier] >= birth:
                    seen.add(earlier)
                    pending.append((earlier, blocks[earlier].end, 2 * blocks[earlier].end))
        return stretches

    def _while_asleep(
        self,
        needed: Sequence[Stretch],
        writes: Sequence[int],
        kills: Sequence[int],
        birth: int,
        seen: set[int],
    ) -> list[Stretch]:
        """The further stretches in which switched-off lanes hold a value that they read on waking."""
        found: list[Stretch] = []
        done: set[int] = set()
        pending = merged(needed)
        born = min(map(self._order, writes), default=(0, 0))
        while pending:
            start, end = pending.pop()
            for wake in _within(self._wakes, start, end):
                if wake in done:
                    continue
                done.add(wake)
                sleep = self._sleep(wake)
                if not any(_within(writes, first - 1, last) for first, last in sleep.stretches):
                    continue
                found += [each for each in sleep.stretches if self._rank_at(each[0]) >= birth]
                starts = [
                    index
                    for index in sleep.starts
                    if self._order(index) > born or self._repeats[self._rank_at(2 * index)]
                ]
                earlier = self._back_from(starts, kills, birth, seen)
                found += earlier
                pending += earlier
        return found

    def _rank_at(self, point: int) -> int:
        return self._rank[self._block_of[point // 2]]

    def _sleep(self, wake: int) -> _Sleep:
        if wake not in self._sleeps:
            notings = self._notings(wake)
            stretches = self._back_from([wake], notings, 0, set())
            starts = [start // 2 for start, _ in stretches if start % 2]
            # A mask that is made from others may have lanes that were switched off at any earlier place.
            if not all(map(self._routine.usage.notes_active_lanes, starts)):
                stretches = self._back_from([wake], (), 0, set())
                starts = []
            self._sleeps[wake] = _Sleep(stretches, starts)
        return self._sleeps[wake]

    def _notings(self, wake: int) -> Sequence[int]:
        """The instructions that save a fresh mask in the register from which this one wakes lanes."""
        if cells := self._accesses.notes.get(wake):
            history = self._accesses.histories[cells[0]]
            return sorted(set(history.kills) - set(history.reads))
        note = self._accesses.physical.wakes[wake]
        return self._fresh_writes.get(note & -note, ())

    @cached_property
    def _fresh_writes(self) -> dict[int, list[int]]:
        """By the lowest bit of each physical register that saves lanes: the lines that set it afresh."""
        usage = self._accesses.physical
        found: dict[int, list[int]] = {note & -note: [] for note in usage.wakes.values()}
        notes = sum(found)
        for index, (read, replaced) in enumerate(zip(usage.read, usage.replaced, strict=True)):
            fresh = replaced & ~read & notes
            while fresh:
                found[fresh & -fresh].append(index)
                fresh &= fresh - 1
        return found

    def _while_parted(self, stretches: Sequence[Stretch]) -> list[Stretch]:
        """Threads that have parted run in any order, so a register that they share has one use there."""
        for start, end in stretches:
            if any(start < last and first < end for first, last in self.parted):
                return self.parted
        return []

    @cached_property
    def parted(self) -> list[Stretch]:
        """The code that may follow a branch at which the threads of a warp can part."""
        routine, blocks = self._routine, self._graph.blocks
        layout = routine.usage.layout
        own_files = [file for file in layout.files if file not in self._accesses.shared_files]
        per_thread = sum(map(layout.file_mask, own_files))
        pending = [
            following
            for block in blocks
            if block.kind == "jump" and routine.usage.read[block.end - 1] & per_thread
            for following in block.successors
        ]
        reached = set(pending)
        while pending:
            new = set(blocks[pending.pop()].successors) - reached
            reached |= new
            pending += new
        return merged((2 * blocks[number].first, 2 * blocks[number].end) for number in reached)


def merged(stretches: Iterable[Stretch]) -> list[Stretch]:
    found: list[Stretch] = []
    for start, end in sorted(stretches):
        if found and start <= found[-1][1]:
            found[-1] = found[-1][0], max(end, found[-1][1])
        else:
            found.append((start, end))
    return found


def _within(indices: Sequence[int], start: int, end: int) -> Sequence[int]:
    """The instructions among the sorted `indices` that read at a point from `start` up to `end`."""
    return indices[bisect_left(indices, (start + 1) // 2) : bisect_left(indices, (end + 1) // 2)]


def _earliest_reachable(graph: Graph, rank: dict[int, int]) -> tuple[list[int], list[bool]]:
    """By a block's rank: the lowest rank that a path from it may lead to, and whether it may be in a loop."""
    # Each edge that leads back spans a range of ranks. Running sums of these lists count the spans that hold
    # a rank, and those that also hold the next.
    opened = [0] * (len(rank) + 1)
    joins_next = [0] * (len(rank) + 1)
    for number, block in enumerate(graph.blocks):
        for following in block.successors:
            if rank[following] <= rank[number]:
                opened[rank[following]] += 1
                opened[rank[number] + 1] -= 1
                joins_next[rank[following]] += 1
                joins_next[rank[number]] -= 1
    earliest = []
    start = 0
    for position, joins in enumerate(accumulate(joins_next)):
        earliest.append(start)
        if not joins:
            start = position + 1
    return earliest, [count > 0 for count in accumulate(opened)]
